package present

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// Step is something to do next. Its command is safe to paste: one that could
// change anything lacks --execute.
type Step struct{ Why, Command string }

// Advise says what to do about a group, whose rows it needs. One that is ok gets no steps.
func Advise(g *lag.Group, target Target) []Step {
	run := func(verb string, flags ...string) string {
		return target.Command("group "+verb, []string{g.Name}, flags...)
	}
	idle := g.Members != nil && len(g.Members) == 0
	switch g.Verdict {
	case lag.OK:
		return nil
	case lag.DataLost, lag.PastEnd:
		why := "Plan to resume at the oldest record that is left"
		if !idle {
			why = "Stop its consumers, then plan to resume at the oldest record that is left"
		}
		return []Step{{why, run("reset", append(topicFlags(g), "--to-earliest")...)}}
	case lag.AtRisk:
		limit := "retention.ms=MILLISECONDS"
		if g.Cause == lag.RetentionBySize {
			limit = "retention.bytes=BYTES"
		}
		return []Step{
			// The broker refuses the word that stands for the number.
			{"Raise the topic's retention: put in a number, and this acts at once", target.Command("topic alter", []string{g.Worst().Topic}, "--set", limit)},
			{"Get its consumers reading, and follow them", run("describe", "--watch")},
		}
	case lag.Stuck:
		at := RowName(g.Worst())
		return []Step{
			{"See the record that it would read next", run("peek", "--topic", at)},
			{"If that cannot be processed, stop its consumers and plan to skip it", run("skip", "--topic", at)},
		}
	case lag.Stopped:
		if idle {
			return []Step{{"Start its consumers, and follow them", run("describe", "--watch")}}
		}
		return []Step{{"See what its members own", run("describe")}}
	case lag.Blocked:
		return []Step{{"Have the producer end its transaction, and see the group go on", run("describe", "--watch")}}
	case lag.FallingBehind:
		return []Step{{"Add consumers or speed them up, and follow the backlog", run("describe", "--watch")}}
	case lag.Behind:
		return []Step{{"Follow its progress", run("describe", "--watch")}}
	case lag.Expiring:
		file := "offsets-" + url.QueryEscape(g.Name) + ".json"
		return []Step{{"Save its offsets while they last", run("backup") + " > " + text.ShellQuote(file)}}
	}
	return []Step{{"See each partition", run("describe")}}
}

// topicFlags names exactly the partitions that have the group's verdict, since a
// reset of their whole topic would move healthy ones too.
func topicFlags(g *lag.Group) []string {
	var topics []string
	partitions := map[string][]string{}
	for i := range g.Rows {
		if r := &g.Rows[i]; r.Verdict == g.Verdict {
			topics = append(topics, r.Topic)
			partitions[r.Topic] = append(partitions[r.Topic], strconv.Itoa(int(r.Partition)))
		}
	}
	var flags []string
	for _, topic := range slices.Compact(topics) {
		flags = append(flags, "--topic", topic+":"+strings.Join(partitions[topic], ","))
	}
	return flags
}
