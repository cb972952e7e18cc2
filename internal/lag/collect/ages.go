package collect

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

const mostMarks = 48

// searchAges are where a log's past is probed, when its marks are first needed.
var searchAges = []time.Duration{24 * time.Hour, 4 * time.Hour, time.Hour, 15 * time.Minute, 4 * time.Minute, 15 * time.Second}

// advance notes that the offsets which are new came since the last reading. The
// marks stand at both ends of that stretch, so idle time is never spread over it.
func (m *logMemory) advance(log *lag.Log, now time.Time, maxTimeLag time.Duration) {
	switch {
	case m.marks == nil || log.HighWatermark == m.log.HighWatermark:
	case now.Sub(m.readAt) > maxTimeLag:
		m.marks = nil // too coarse to judge by: search again
	default:
		m.marks = thinMarks(lag.NewTimeIndex(append(m.marks,
			cluster.Mark{Offset: m.log.HighWatermark, Time: m.readAt}, cluster.Mark{Offset: log.HighWatermark - 1, Time: now})), now)
	}
	m.log, m.readAt = log, now
}

// thinMarks drops the marks that their neighbours predict best for their age.
func thinMarks(marks lag.TimeIndex, now time.Time) lag.TimeIndex {
	for len(marks) > mostMarks {
		needless, least := 1, math.Inf(1)
		for i := 1; i < len(marks)-1; i++ {
			predicted := lag.TimeIndex{marks[i-1], marks[i+1]}.At(marks[i].Offset)
			if miss := predicted.Sub(marks[i].Time).Abs().Seconds() / max(now.Sub(marks[i].Time).Seconds(), 1); miss < least {
				needless, least = i, miss
			}
		}
		marks = slices.Delete(marks, needless, needless+1)
	}
	return marks
}

// estimateAges dates the backlogs whose first record was not read.
func (r *round) estimateAges(ctx context.Context, unreached []pendingRead) {
	if len(unreached) > 0 {
		r.report("estimating time lag")
	}
	found := map[cluster.Partition][]cluster.Mark{}
	for _, read := range unreached {
		if read.memory.marks == nil {
			found[read.partition()] = []cluster.Mark{{Offset: read.memory.log.HighWatermark - 1, Time: read.memory.readAt}}
		}
	}
	times := []time.Time{{}, r.at.Add(-r.MaxTimeLag)}
	for _, age := range searchAges {
		times = append(times, r.at.Add(-age))
	}
	for _, t := range times {
		for p, got := range r.cluster.OffsetsAt(ctx, slices.Collect(maps.Keys(found)), t) {
			if got.Err != nil || (got.Value == nil && t.IsZero()) {
				delete(found, p)
			} else {
				found[p] = append(found[p], marksFromSearch(t, got.Value, r.current[p])...)
			}
		}
	}
	for p, marks := range found {
		// The log has grown during the searches, and advance dates the rest.
		m := r.logs[p]
		m.marks = lag.NewTimeIndex(slices.DeleteFunc(marks, func(mark cluster.Mark) bool { return mark.Offset >= m.log.HighWatermark }))
	}
	for _, read := range unreached {
		oldest := read.memory.marks.At(read.from)
		// One offset that nobody reads for long is most likely a transaction marker.
		if read.backlog.Count > 1 || r.at.Sub(oldest) <= r.MaxTimeLag {
			read.backlog.Oldest = oldest
		}
	}
}

// marksFromSearch returns what a search for time t shows: the record that it
// found, and that the one before is older than t, however long the pause.
func marksFromSearch(t time.Time, found *cluster.Mark, log *lag.Log) []cluster.Mark {
	var marks []cluster.Mark
	older := log.HighWatermark - 1
	if found != nil {
		older = found.Offset - 1
		if !found.Time.IsZero() {
			marks = append(marks, cluster.Mark{Offset: found.Offset, Time: found.Time})
		}
	}
	if older >= log.Start && !t.IsZero() {
		marks = append(marks, cluster.Mark{Offset: older, Time: t.Add(-time.Millisecond)})
	}
	return marks
}
