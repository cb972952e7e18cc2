package collect

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

// evidenceMemory is what a Collector keeps for the evidence that only some groups need.
type evidenceMemory struct {
	recentAt time.Time
	recents  map[string]*recentMemory
	later    map[cluster.Position]time.Time
}

// addEvidence completes a reading with what keeps the judge from a false verdict.
func (r *round) addEvidence(ctx context.Context, reading *lag.Reading, withHistory bool) *lag.Reading {
	reading.At, reading.AllGroups = r.at, len(r.named) == 0 && !r.PicksSome
	if r.sawPurge {
		r.readPurgedAgain(ctx, reading)
	}
	var due []*lag.GroupState
	if withHistory {
		due = r.dueForHistory(reading.Groups)
	}
	ctx, cancel := withShareOfTime(ctx, 0.5)
	defer cancel()
	r.dateByLaterRecords(ctx, reading.Groups, due)
	r.readRecent(ctx, due)
	return reading
}

// forgetTheFuture drops what was remembered under a clock that has since been put back.
func (r *round) forgetTheFuture() {
	if r.at.Before(r.lastAt) {
		r.logs, r.expiries, r.costs, r.evidenceMemory, r.lastAt = nil, nil, costs{}, evidenceMemory{}, time.Time{}
	}
}

// purgeRetries is enough for an application that deletes what it has read every so often, as Kafka Streams does.
const purgeRetries = 2

func purged(g lag.GroupState) bool {
	return slices.ContainsFunc(g.Positions, func(p lag.Position) bool {
		return p.Backlog != nil && errors.Is(p.Backlog.Err, kerr.OffsetOutOfRange)
	})
}

// readPurgedAgain reads afresh the groups whose next records were deleted between two requests.
func (r *round) readPurgedAgain(ctx context.Context, reading *lag.Reading) {
	for try := 0; ; try++ {
		byName, listed := map[string]*lag.GroupState{}, map[string]cluster.ListedGroup{}
		for i := range reading.Groups {
			if g := &reading.Groups[i]; purged(*g) {
				byName[g.Name], listed[g.Name] = g, cluster.ListedGroup{}
			}
		}
		if len(listed) == 0 && try > 0 {
			reading.Notes = slices.DeleteFunc(reading.Notes, func(note string) bool { return strings.Contains(note, kerr.OffsetOutOfRange.Message) })
		}
		if len(listed) == 0 || try == purgeRetries || ctx.Err() != nil {
			return
		}
		fresh := &Collector{Topics: r.Topics, PickTopic: r.PickTopic, Budget: r.budget(1), MaxTimeLag: r.MaxTimeLag, Now: r.Now}
		again := fresh.newRound(r.cluster, nil)
		again.at = r.at
		for _, g := range again.read(ctx, listed, nil).Groups {
			if g.CommitsErr == nil {
				*byName[g.Name] = g
			}
		}
	}
}

// undated reports whether a position's first record has no time, or one far in the future.
func (r *round) undated(p *lag.Position) bool {
	b := p.Backlog
	return b != nil && p.Committed != lag.NoCommit && b.Count > 1 && (b.Obstacle == lag.NoTimestamp || b.OldestExact && b.Oldest.Time().Sub(r.at) > time.Second)
}

// dateByLaterRecords looks behind a first record that has no usable time: it arrived no later than any
// that follows it. It fetches only for groups that are due, since watching soon takes over.
func (r *round) dateByLaterRecords(ctx context.Context, groups []lag.GroupState, due []*lag.GroupState) {
	if len(due)+len(r.later) == 0 {
		return
	}
	probes := map[cluster.Position][]cluster.Position{}
	scan := cluster.Scan{Until: map[cluster.Partition]int64{}, Budget: min(r.Budget, DefaultBudget) / 16}
	for _, g := range due {
		for i := range g.Positions {
			p := &g.Positions[i]
			at := cluster.Position{Partition: p.Log.Name(), Offset: p.Next()}
			if !r.undated(p) || probes[at] != nil {
				continue
			}
			first, end := max(p.Backlog.First, at.Offset), p.Log.LastStable
			for _, offset := range slices.Compact([]int64{first + 1, max((first+end)/2, first+1), end - 1}) {
				probes[at] = append(probes[at], cluster.Position{Partition: at.Partition, Offset: offset})
			}
			scan.From, scan.Until[at.Partition] = append(scan.From, probes[at]...), end
		}
	}
	if len(probes)+len(r.later) == 0 {
		return
	}
	found, later := r.cluster.Scan(ctx, scan), map[cluster.Position]time.Time{}
	for _, g := range groups {
		for i := range g.Positions {
			if p := &g.Positions[i]; r.undated(p) {
				at := cluster.Position{Partition: p.Log.Name(), Offset: p.Next()}
				if t := r.earliest(r.later[at], probes[at], found); !t.IsZero() {
					p.Backlog = new(*p.Backlog)
					p.Backlog.Later, later[at] = lag.TimestampOf(t), t
				}
			}
		}
	}
	r.later = later
}

func (r *round) earliest(t time.Time, probes []cluster.Position, found map[cluster.Position]cluster.Backlog) time.Time {
	for _, probe := range probes {
		if first := found[probe].First; first != nil && !first.Time.IsZero() && first.Time.Before(r.at) && (t.IsZero() || first.Time.Before(t)) {
			t = first.Time
		}
	}
	return t
}
