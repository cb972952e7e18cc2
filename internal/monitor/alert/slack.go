package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/tidemark/internal/text"
)

const (
	// mostInFull is how many alerts a message tells one by one. Each takes two of Slack's 50 blocks.
	mostInFull = 20
	// mostNamed is how many groups a line of a summary names.
	mostNamed = 8
)

type object = map[string]any

var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

// slackPayload puts all that users wrote in plain text, where a name can neither
// format the message nor ping a channel.
func (d *Dispatcher) slackPayload(notices []notice) any {
	if len(notices) > mostInFull {
		return d.slackSummary(notices)
	}
	var blocks []object
	var headlines []string
	for _, n := range notices {
		headline := d.slackHeadline(n, text.Shorten(n.Summary, 200))
		headlines = append(headlines, slackEscape(headline))
		blocks = append(blocks, slackSection(headline+"\n"+text.Safe(n.Reason)))
		blocks = append(blocks, slackLink(d.link(n))...)
	}
	return object{"text": strings.Join(headlines, "\n"), "mrkdwn": false, "blocks": blocks}
}

// slackSummary tells of a storm in one message, with a section for each kind of news, the worst first.
func (d *Dispatcher) slackSummary(notices []notice) any {
	latest := map[string]notice{}
	for _, n := range notices {
		latest[n.ID] = n
	}
	alike := map[string][]notice{}
	for _, n := range latest {
		kind := slackMark(n) + n.trouble()
		alike[kind] = append(alike[kind], n)
	}
	sections := slices.SortedFunc(maps.Values(alike), func(a, b []notice) int {
		return cmp.Or(cmp.Compare(a[0].Status, b[0].Status), cmp.Compare(a[0].Severity, b[0].Severity), cmp.Compare(a[0].trouble(), b[0].trouble()))
	})
	var blocks []object
	var headlines []string
	for _, section := range sections {
		what, details := summarise(section)
		headline := d.slackHeadline(section[0], what)
		headlines = append(headlines, slackEscape(headline))
		blocks = append(blocks, slackSection(headline+"\n"+details))
	}
	return object{"text": strings.Join(headlines, "\n"), "mrkdwn": false, "blocks": append(blocks, slackLink(d.link(notice{}))...)}
}

// summarise words notices that differ only in their group.
func summarise(alike []notice) (what, details string) {
	first := alike[0]
	if first.Group == nil {
		return first.Summary, text.Safe(first.Reason)
	}
	var groups []string
	for _, n := range alike {
		if groups = append(groups, *n.Group); *n.Group < *first.Group {
			first = n
		}
	}
	slices.Sort(groups)
	groups = slices.Compact(groups)
	named := make([]string, min(len(groups), mostNamed))
	for i := range named {
		named[i] = text.Shorten(text.Safe(groups[i]), 80)
	}
	details = strings.Join(named, ", ")
	if len(groups) > len(named) {
		details += " and " + text.Count(int64(len(groups)-len(named))) + " more"
	}
	return text.Plural(len(groups), "group") + ": " + first.trouble(), details + "\n" + named[0] + ": " + text.Safe(first.Reason)
}

func (d *Dispatcher) slackHeadline(n notice, what string) string {
	return fmt.Sprintf("%s [%s] %s", slackMark(n), text.Shorten(text.Safe(d.Cluster), 80), what)
}

func slackSection(body string) object {
	return object{"type": "section", "text": object{"type": "plain_text", "emoji": false, "text": firstRunes(body, 1400)}}
}

func slackLink(link string) []object {
	if link = slackEscape(link); link == "" || len(link) >= 2000 {
		return nil
	}
	return []object{{"type": "context", "elements": []object{{"type": "mrkdwn", "text": "<" + link + "|Open the dashboard>"}}}}
}

func slackMark(n notice) string {
	switch {
	case n.Status == resolved:
		return "🟢 Resolved:"
	case n.Severity == critical:
		return "🔴 Critical:"
	}
	return "🟠 Warning:"
}
