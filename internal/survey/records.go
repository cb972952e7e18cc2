package survey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

var errNoTimestamp = errors.New("the oldest unread record has no timestamp")

func (s *survey) expiryBudget() int64      { return s.Budget / 4 }
func (s *survey) transactionBudget() int64 { return s.Budget / 16 }

// cutShort tells a read that was given up from one that failed.
func cutShort(err error) bool {
	return errors.Is(err, cluster.ErrBudget) || errors.Is(err, errOutOfTime)
}

// shareBacklogs gives each position a backlog to fill, one for all the groups at
// the same offset.
func (s *survey) shareBacklogs() map[cluster.Position]*lag.Backlog {
	backlogs := map[cluster.Position]*lag.Backlog{}
	for _, g := range s.groups {
		for i, p := range g.Positions {
			if p.Log.Err != nil || p.Next() >= p.Log.LastStable {
				continue
			}
			at := cluster.Position{Partition: partitionOf(p.Log), Offset: p.Next()}
			if backlogs[at] == nil {
				backlogs[at] = &lag.Backlog{}
			}
			g.Positions[i].Backlog = backlogs[at]
		}
	}
	return backlogs
}

// readBacklogs fills the backlogs, and returns those whose first record was not
// reached.
func (s *survey) readBacklogs(ctx context.Context, backlogs map[cluster.Position]*lag.Backlog) map[cluster.Position]*lag.Backlog {
	until := map[cluster.Partition]int64{}
	for at := range backlogs {
		until[at.Partition] = s.logs[at.Partition].LastStable
	}
	scanned := s.cluster.Scan(ctx, cluster.Scan{
		From: slices.Collect(maps.Keys(backlogs)), Until: until, Count: true,
		Budget:   s.Budget - s.expiryBudget() - s.transactionBudget(),
		Progress: func(bytes int64) { s.Progress("reading records: " + text.Bytes(bytes)) },
	})
	failed := map[cluster.Partition]error{}
	for at, got := range scanned {
		b := backlogs[at]
		b.Count, b.CountExact = got.Count, got.Exact
		switch {
		case cutShort(got.Err):
			b.OldestErr = got.Err
			continue
		case got.Err != nil:
			b.Err, failed[at.Partition] = fmt.Errorf("cannot read its records: %w", got.Err), got.Err
		case got.First != nil && got.First.Time.IsZero():
			b.OldestErr = errNoTimestamp
		case got.First != nil:
			b.Oldest, b.OldestExact = got.First.Time, true
		}
		delete(backlogs, at)
	}
	for p, err := range failed {
		s.notes.add("cannot read the records of", "partition", p.String(), err)
	}
	return backlogs
}

// readOpenTransactions dates the record that holds each last stable offset back.
func (s *survey) readOpenTransactions(ctx context.Context) {
	scan := cluster.Scan{Until: map[cluster.Partition]int64{}, Budget: s.transactionBudget(), Uncommitted: true}
	for p, log := range s.logs {
		if log.Err == nil && log.LastStable < log.HighWatermark {
			scan.From = append(scan.From, cluster.Position{Partition: p, Offset: max(log.LastStable, log.Start)})
			scan.Until[p] = log.HighWatermark
		}
	}
	for at, got := range s.cluster.Scan(ctx, scan) {
		switch log := s.logs[at.Partition]; {
		case got.Err != nil:
			log.HeldErr = fmt.Errorf("cannot read the start of its open transaction: %w", got.Err)
		case got.First != nil && got.First.Time.IsZero():
			log.HeldErr = errors.New("its open transaction has no timestamp")
		case got.First != nil:
			log.HeldSince = got.First.Time
		}
	}
}

// estimateAges dates the backlogs that were not reached, from a few searches of
// their logs by time. Searches move no records, so they cost no budget.
func (s *survey) estimateAges(ctx context.Context, backlogs map[cluster.Position]*lag.Backlog) {
	if len(backlogs) == 0 {
		return
	}
	s.Progress("estimating time lag")
	now := s.groups[0].ReadAt
	marks := map[cluster.Partition][]lag.Mark{}
	for at := range backlogs {
		marks[at.Partition] = []lag.Mark{{Offset: s.logs[at.Partition].HighWatermark, Time: now}}
	}
	for _, t := range []time.Time{{}, now.Add(-24 * time.Hour), now.Add(-time.Hour), now.Add(-s.MaxTimeLag)} {
		for p, found := range s.cluster.OffsetsAt(ctx, slices.Collect(maps.Keys(marks)), t) {
			if found.Err != nil || (found.Value == nil && t.IsZero()) {
				delete(marks, p)
			} else {
				marks[p] = append(marks[p], marksFromSearch(t, found.Value, s.logs[p])...)
			}
		}
	}
	timelines := make(map[cluster.Partition]lag.Timeline, len(marks))
	for p, m := range marks {
		timelines[p] = lag.NewTimeline(m)
	}
	for at, b := range backlogs {
		b.Oldest = timelines[at.Partition].At(at.Offset)
	}
}

// marksFromSearch returns what a search for time t shows: the record that it
// found, and that the one before is older than t, however long the pause.
func marksFromSearch(t time.Time, found *cluster.Mark, log *lag.Log) []lag.Mark {
	var marks []lag.Mark
	older := log.HighWatermark - 1
	if found != nil {
		older = found.Offset - 1
		if !found.Time.IsZero() {
			marks = append(marks, lag.Mark{Offset: found.Offset, Time: found.Time})
		}
	}
	if older >= log.Start && !t.IsZero() {
		marks = append(marks, lag.Mark{Offset: older, Time: t.Add(-time.Millisecond)})
	}
	return marks
}
