package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
	"example.com/tidemark/internal/cluster"
)

var errPrintedAll = errors.New("--max records were printed")

// choose reads the argument and the flags that say which records to print.
func (c *consume) choose(cmd *cobra.Command, span *rangeFlags, arg string) (err error) {
	given := func(names ...string) bool { return slices.ContainsFunc(names, cmd.Flags().Changed) }
	if c.selection, err = span.selection(arg, c.app.Now()); err != nil {
		return err
	}
	c.selection.Tail, c.selection.Uncommitted = c.tail, c.property("isolation.level") == "read_uncommitted"
	hasEnd := given("until-offset", "until-time")
	c.hasStart = given("from-offset", "from-time", "tail")
	c.ranged = hasEnd || c.hasStart && !c.following
	if given("tail") && c.tail < 1 {
		return usageErrorf("--tail must be at least 1")
	}
	return c.checkChoice(hasEnd)
}

func (c *consume) checkChoice(hasEnd bool) error {
	switch reset := c.property("auto.offset.reset"); {
	case c.fromBeginning && c.hasStart:
		return usageErrorf("--from-beginning cannot go with --from-offset, --from-time or --tail")
	case c.fromBeginning && !slices.Contains([]string{"", "earliest", "smallest", "beginning"}, reset):
		return usageErrorf("--from-beginning cannot go with -X auto.offset.reset=%s", reset)
	case c.following && (hasEnd || c.untilEOF):
		return usageErrorf("--follow cannot go with --until-offset, --until-time or --until-eof")
	case (c.group != "" || c.property("group.id") != "") && (hasEnd || c.hasStart || len(c.selection.Partitions) > 0):
		return usageErrorf("a group is given its partitions and resumes at its commits: drop --group, or move it with \"tidemark group reset\"")
	case c.ranged && (reset != "" || c.property("statistics.interval.ms") != ""):
		c.app.warnf("-X auto.offset.reset and statistics.interval.ms have no effect on a range")
	}
	return nil
}

// property returns the last value that -X gives a name.
func (c *consume) property(name string) (value string) {
	for _, override := range c.overrides {
		if key, rest, _ := strings.Cut(override, "="); strings.TrimSpace(key) == name {
			value = strings.ToLower(strings.TrimSpace(rest))
		}
	}
	return value
}

// resolve fixes the offsets, and warns where they are not those that were asked for.
func (c *consume) resolve(ctx context.Context, kafka *cluster.Cluster) ([]cluster.Selected, error) {
	selected, err := kafka.Select(ctx, c.selection)
	for _, s := range selected {
		if s.Err != nil {
			err = cmp.Or(err, fmt.Errorf("cannot read partition %s: %w", s.Partition, s.Err))
		}
		for _, note := range s.Notes {
			c.app.warnf("%s: %s", s.Partition, note)
		}
	}
	return selected, err
}

// printRange needs no consumer, which could not tell where a range ends among markers and gaps.
func (c *consume) printRange(ctx context.Context, withEOF bool) error {
	kafka, err := c.cluster(ctx)
	if err != nil {
		return err
	}
	defer kafka.Client().Close()
	out := c.newEventPrinter()
	selected, err := c.resolve(ctx, kafka)
	if err != nil {
		return err
	}
	var printed int64
	var stopped error
	covered := kafka.Read(ctx, cluster.Read{Ranges: cluster.Ranges(selected), Uncommitted: c.selection.Uncommitted, SkipDeleted: true, Visit: func(records []*kgo.Record) error {
		for _, r := range records {
			if err := out.printRecord(ctx, r); err != nil {
				stopped = fmt.Errorf("writing the output: %w", err)
			} else if printed++; printed == c.max {
				stopped = errPrintedAll
			}
			if stopped != nil {
				break
			}
		}
		return stopped
	}})
	if errors.Is(stopped, errPrintedAll) {
		return nil
	} else if stopped != nil {
		return stopped
	}
	var failures []error
	for i, part := range covered {
		if part.Deleted > 0 {
			c.app.warnf("%s: %d offsets were deleted before they were read", part.Partition, part.Deleted)
		}
		if part.Err != nil {
			failures = append(failures, fmt.Errorf("cannot read %s from offset %d: %w", part.Partition, part.Next, part.Err))
		} else if withEOF && part.Next >= selected[i].Log.LastStable {
			failures = append(failures, out.print(ctx, &consumer.EOF{TopicPartition: consumer.TopicPartition{Topic: part.Partition.Topic, Partition: part.Partition.ID}, Offset: part.Next}))
		}
	}
	return errors.Join(failures...)
}

// findStarts checks that the named partitions exist, and finds where a consumer is to start in each.
func (c *consume) findStarts(ctx context.Context) error {
	kafka, err := c.cluster(ctx)
	if err != nil {
		return err
	}
	defer kafka.Client().Close()
	selected, err := c.resolve(ctx, kafka)
	if c.starts = map[int32]int64{}; c.hasStart {
		for _, s := range selected {
			c.starts[s.Partition.ID] = s.From
		}
	}
	return err
}

// position starts a partition where the flags say, or pauses it if it was not chosen.
// Neither can fail for a partition that has just been assigned.
func (c *consume) position(reader *consumer.Consumer, tp consumer.TopicPartition) (chosen bool) {
	if len(c.selection.Partitions) > 0 && !slices.Contains(c.selection.Partitions, tp.Partition) {
		_ = reader.Pause(tp)
		return false
	}
	if offset, ok := c.starts[tp.Partition]; ok {
		_ = reader.Seek(tp, offset)
	}
	return true
}
