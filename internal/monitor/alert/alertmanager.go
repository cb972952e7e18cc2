package alert

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// Alertmanager forgets alerts when it restarts, and so must be sent them repeatedly.
	refreshEvery = time.Minute
	// lease is how long Alertmanager keeps an alert firing without its being sent again. It
	// is long, so that a monitor's restart does not read as a recovery.
	lease = time.Hour
	// testLease outlasts a usual group_wait, so that a test is passed on before it ends.
	testLease = 5 * time.Minute
	// dateStep is the precision of HTTP's Date header.
	dateStep = time.Second
)

var alertNames = map[string]string{
	groupAlert: "TidemarkGroupInTrouble", expiredAlert: "TidemarkOffsetsExpired", skippedAlert: "TidemarkRecordsSkipped",
	blindAlert: "TidemarkBlind", partlyBlindAlert: "TidemarkPartlyBlind", testAlert: "TidemarkTest",
}

type postableAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// tellAlertmanager sends the notices again, timed by Alertmanager's own clock, if its answer shows that
// ours misled it. It ignores an end that is still in its future, and takes one in its past for a recovery.
func (d *Dispatcher) tellAlertmanager(ctx context.Context, r *route, notices []notice) error {
	ours := d.Now()
	theirs, err := d.post(ctx, r, d.alertmanagerPayload(r, notices, ours))
	if err != nil || theirs.IsZero() {
		return err
	}
	endsAny := slices.ContainsFunc(notices, func(n notice) bool {
		_, worsened := n.milder()
		return worsened || n.EndedAt != nil
	})
	if ahead := ours.Sub(theirs); ahead > dateStep && endsAny || ahead < -refreshEvery {
		_, err = d.post(ctx, r, d.alertmanagerPayload(r, notices, theirs))
	}
	return err
}

// alertmanagerPayload ends the milder alert when one worsens, since there
// the labels are the alert.
func (d *Dispatcher) alertmanagerPayload(r *route, notices []notice, now time.Time) any {
	var alerts []postableAlert
	past := now.Add(-dateStep)
	for _, n := range notices {
		a := postableAlert{
			Labels: d.labels(r, n), Annotations: map[string]string{"summary": n.Summary, "description": n.Reason},
			StartsAt: n.StartedAt, EndsAt: now.Add(lease), GeneratorURL: d.link(n),
		}
		switch {
		case n.Alert == testAlert:
			a.EndsAt = now.Add(testLease)
		case n.EndedAt != nil && n.EndedAt.Before(past):
			a.EndsAt = *n.EndedAt
		case n.EndedAt != nil:
			a.EndsAt = past
		}
		if before, worsened := n.milder(); worsened {
			milder := a
			milder.Labels, milder.EndsAt = d.labels(r, before), past
			alerts = append(alerts, milder)
		}
		alerts = append(alerts, a)
	}
	for i, a := range alerts {
		if a.EndsAt.Before(a.StartsAt) { // it would be refused
			alerts[i].StartsAt = a.EndsAt
		}
	}
	return alerts
}

func (d *Dispatcher) labels(r *route, n notice) map[string]string {
	labels := map[string]string{"alertname": alertNames[n.Alert], "cluster": d.Cluster, "severity": n.Severity}
	if n.Group != nil {
		labels["group"] = *n.Group
	}
	if n.Verdict != nil {
		labels["verdict"] = n.Verdict.String()
	}
	maps.Copy(labels, r.labels)
	return labels
}

// alertmanagerURL takes the address of Alertmanager, or of its API.
func alertmanagerURL(base string) string {
	const api = "/api/v2/alerts"
	u, _ := url.Parse(base) // checkURL has accepted it
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), api)+api, ""
	return u.String()
}
