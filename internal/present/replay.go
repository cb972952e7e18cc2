package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

// Replay returns the command that plans to copy ranges of one topic, at most one for each partition.
func (t Target) Replay(ranges []cluster.Range, flags ...string) string {
	var partitions []string
	for _, r := range ranges {
		partitions = append(partitions, fmt.Sprint(r.Partition.ID))
	}
	offsets := func(of func(cluster.Range) int64) string {
		if !slices.ContainsFunc(ranges, func(r cluster.Range) bool { return of(r) != of(ranges[0]) }) {
			return fmt.Sprint(of(ranges[0]))
		}
		var pairs []string
		for _, r := range ranges {
			pairs = append(pairs, fmt.Sprintf("%d=%d", r.Partition.ID, of(r)))
		}
		return strings.Join(pairs, ",")
	}
	from, until := offsets(func(r cluster.Range) int64 { return r.From }), offsets(func(r cluster.Range) int64 { return r.Until })
	return t.Command("replay", []string{ranges[0].Partition.Topic + ":" + strings.Join(partitions, ",")},
		append([]string{"--from-offset", from, "--until-offset", until}, flags...)...)
}

// replaySkipped returns a command for each topic in which an event passed over records that may still be there.
func (t Target) replaySkipped(e Event) (commands []string) {
	if !slices.Contains([]timeline.Kind{timeline.Jump, timeline.Skipped, timeline.MaybeSkipped}, e.Kind) {
		return nil
	}
	var ranges []cluster.Range
	flush := func() {
		if len(ranges) > 0 {
			commands, ranges = append(commands, t.Replay(ranges, "--to-topic", ranges[0].Partition.Topic)), nil
		}
	}
	for _, r := range e.Partitions {
		left := cmp.Or(r.StillInLog, &OffsetRange{From: r.From, To: r.To})
		if left.From >= left.To {
			continue
		}
		if len(ranges) == mostNamedPartitions || slices.ContainsFunc(ranges, func(o cluster.Range) bool { return o.Partition.Topic != r.Topic || o.Partition == r.Name() }) {
			flush()
		}
		ranges = append(ranges, cluster.Range{Partition: r.Name(), From: left.From, Until: left.To})
	}
	flush()
	return commands
}
