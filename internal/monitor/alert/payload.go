package alert

import (
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// The kinds of receiver.
const (
	webhook      = "webhook"
	slack        = "slack"
	alertmanager = "alertmanager"
)

var (
	kinds      = []string{webhook, slack, alertmanager}
	batchSizes = map[string]int{webhook: 100, slack: 20, alertmanager: 100}
)

// lease is how long Alertmanager keeps an alert firing without its being sent again. It
// is long, so that a monitor's restart does not read as a recovery.
const lease = time.Hour

// link leads to the page that shows a notice's subject; it may be empty.
func (d *Dispatcher) link(n notice) string {
	path, query := "/", url.Values{}
	if d.OneOfSeveral {
		query.Set("cluster", d.Cluster)
	}
	if n.Group != nil {
		path = "/group"
		query.Set("name", *n.Group)
	}
	if d.dashboard == "" || len(query) == 0 {
		return d.dashboard
	}
	return strings.TrimRight(d.dashboard, "/") + path + "?" + query.Encode()
}

func (d *Dispatcher) webhookPayload(r *route, notices []notice) any {
	type linked struct {
		notice
		URL *string `json:"url"`
	}
	alerts := make([]linked, len(notices))
	for i, n := range notices {
		if alerts[i].notice = n; d.dashboard != "" {
			alerts[i].URL = new(d.link(n))
		}
	}
	return map[string]any{"version": 1, "cluster": d.Cluster, "route": r.name, "labels": r.labels, "alerts": alerts}
}

// slackPayload puts all that users wrote in plain text, where a name can neither
// format the message nor ping a channel.
func (d *Dispatcher) slackPayload(notices []notice) any {
	type object = map[string]any
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	var blocks []object
	var headlines []string
	for _, n := range notices {
		headline := fmt.Sprintf("%s [%s] %s", slackMark(n), text.Shorten(text.Safe(d.Cluster), 80), text.Shorten(n.Summary, 200))
		headlines = append(headlines, escape(headline))
		body := []rune(headline + "\n" + text.Safe(n.Reason))
		blocks = append(blocks, object{"type": "section", "text": object{"type": "plain_text", "emoji": false, "text": string(body[:min(len(body), 1400)])}})
		if link := escape(d.link(n)); link != "" && len(link) < 2000 {
			blocks = append(blocks, object{"type": "context", "elements": []object{{"type": "mrkdwn", "text": "<" + link + "|Open the dashboard>"}}})
		}
	}
	return object{"text": strings.Join(headlines, "\n"), "mrkdwn": false, "blocks": blocks}
}

func slackMark(n notice) string {
	switch {
	case n.Status == resolved:
		return "🟢 Resolved:"
	case n.Severity == "critical":
		return "🔴 Critical:"
	}
	return "🟠 Warning:"
}

var alertNames = map[string]string{
	groupAlert: "TidemarkGroupInTrouble", expiredAlert: "TidemarkOffsetsExpired", skippedAlert: "TidemarkRecordsSkipped",
	blindAlert: "TidemarkBlind", partlyBlindAlert: "TidemarkPartlyBlind",
}

type postableAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// alertmanagerPayload ends the milder alert when a verdict worsens, since there
// the labels are the alert.
func (d *Dispatcher) alertmanagerPayload(r *route, notices []notice) any {
	var alerts []postableAlert
	now := d.Now()
	for _, n := range notices {
		a := postableAlert{
			Labels: d.labels(r, n, n.Verdict), Annotations: map[string]string{"summary": n.Summary, "description": n.Reason},
			StartsAt: n.StartedAt, EndsAt: now.Add(lease), GeneratorURL: d.link(n),
		}
		if n.EndedAt != nil {
			a.EndsAt = *n.EndedAt
		}
		if n.Previous != nil {
			milder := a
			milder.Labels, milder.EndsAt = d.labels(r, n, n.Previous), now
			alerts = append(alerts, milder)
		}
		alerts = append(alerts, a)
	}
	for i, a := range alerts {
		if a.EndsAt.Before(a.StartsAt) { // the clock was set back, and it would be refused
			alerts[i].StartsAt = a.EndsAt
		}
	}
	return alerts
}

func (d *Dispatcher) labels(r *route, n notice, verdict *lag.Verdict) map[string]string {
	labels := map[string]string{"alertname": alertNames[n.Alert], "cluster": d.Cluster, "severity": n.Severity}
	if n.Group != nil {
		labels["group"] = *n.Group
	}
	if verdict != nil {
		labels["verdict"], labels["severity"] = verdict.String(), severity(*verdict)
	}
	maps.Copy(labels, r.labels)
	return labels
}
