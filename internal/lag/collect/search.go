package collect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag/timeindex"
	"example.com/tidemark/internal/text"
)

// How close estimates are made. Each is a little inside a round figure, as ages count from
// the start of a reading.
const (
	decidingShare = 0.018
	firstRowShare = 0.095 // a single reading has to be quick
	laterRowShare = 0.048
	leastMillis   = 800
)

const (
	mostSearchRounds = 64
	// searchesAtOnce is how many places of one log are searched in a round.
	searchesAtOnce = 4
	// searchPause is how much throttling ends the searches.
	searchPause = time.Second
)

// tolerance is how close a backlog's estimate should be. Between readings a figure goes
// stale by an interval anyway, so only one that matters and stands still gets closer than that.
func (d *dating) tolerance(p *pending) timeindex.Tolerance {
	t := timeindex.Tolerance{Share: laterRowShare, Least: leastMillis, Now: d.now}
	switch {
	case p.decides:
		t.Share = decidingShare
	case d.interval == 0:
		t.Share = firstRowShare
	}
	if !p.decides || !p.still {
		t.Least = max(t.Least, min(d.interval*3/4, d.MaxTimeLag/4).Milliseconds())
	}
	return t
}

// rank takes the spans from the indexes, and marks the backlogs that may be their group's
// oldest, or may lie on either side of a verdict's limit.
func (d *dating) rank() {
	if d.ranked {
		return
	}
	d.ranked = true
	now := d.now
	for _, log := range d.logs {
		shape, late, atRisk := log.shape(), now-d.MaxTimeLag.Milliseconds(), now-(log.log.Retention*3/4).Milliseconds()
		for i := range log.pending {
			if p := &log.pending[i]; p.undated {
				if log.changed || shape != log.located {
					p.span = log.index.Locate(p.from, shape, now)
				}
				p.decides = p.span.From < late && late <= p.span.To || atRisk < now && p.span.From < atRisk && atRisk <= p.span.To
			}
		}
		log.changed, log.located, log.topic.backstep = false, shape, max(log.topic.backstep, log.index.Backstep())
	}
	near := timeindex.Tolerance{Share: decidingShare, Least: leastMillis, Now: now}
	for _, g := range d.groups {
		oldest := d.oldestRead(g)
		for _, i := range g {
			if p := &d.pending[i]; p.undated {
				oldest = older(oldest, p.span.To)
			}
		}
		oldest -= near.Of(oldest)
		for _, i := range g {
			if p := &d.pending[i]; p.undated && p.span.From < oldest {
				p.decides = true
			}
		}
	}
}

// oldestRead is the timestamp of the oldest of a group's first records that were read, or 0.
func (d *dating) oldestRead(g []int32) (oldest int64) {
	for _, i := range g {
		if p := &d.pending[i]; !p.undated && p.backlog.OldestExact {
			oldest = older(oldest, int64(p.backlog.Oldest))
		}
	}
	return oldest
}

// probe is one planned search.
type probe struct {
	log   *logWork
	time  int64
	check bool    // of whether new records bear their arrival time
	need  float64 // how wide its range is, in tolerances
}

// search narrows the spans by searches for a time, a round at a time, until each is within its tolerance.
func (d *dating) search(ctx context.Context) {
	ctx, cancel := withShareOfTime(ctx, 0.7)
	defer cancel()
	throttled := d.cluster.Throttled()
	for range mostSearchRounds {
		d.rank()
		if ctx.Err() != nil || d.searches <= 0 || d.cluster.Throttled()-throttled > searchPause {
			return
		}
		var probes []probe
		for _, log := range d.logs {
			probes = d.planProbes(probes, log)
		}
		if len(probes) == 0 {
			return
		}
		// The last of the budget goes by halves, so that the widest ranges get the most tries.
		if most := (d.searches + 1) / 2; len(probes) > most {
			slices.SortFunc(probes, func(a, b probe) int { return cmp.Compare(b.need, a.need) })
			probes = probes[:min(max(most, 100), d.searches, len(probes))]
		}
		d.report("estimating time lag: searching " + text.Plural(len(probes), "place"))
		d.runProbes(ctx, probes)
	}
}

// planProbes adds a log's next searches: one for each range that is still too wide, the deciding ones first.
func (d *dating) planProbes(probes []probe, log *logWork) []probe {
	const urgent = 1e9
	if log.unsearched || !slices.ContainsFunc(log.pending, func(p pending) bool { return p.undated }) {
		return probes
	}
	if at, due := log.index.Check(); due {
		return append(probes, probe{log, at, true, urgent})
	}
	first := len(probes)
	for _, deciding := range []bool{true, false} {
		for i := range log.pending {
			p := &log.pending[i]
			if !p.undated || p.decides != deciding || len(probes)-first == searchesAtOnce {
				continue
			}
			tolerance := d.tolerance(p)
			at, useful := d.nextSearch(p, tolerance, log)
			within := func(other probe) bool { return other.time == at || p.span.From < other.time && other.time <= p.span.To }
			if useful && !slices.ContainsFunc(probes[first:], within) {
				probes = append(probes, probe{log, at, false, float64(p.span.To-p.span.From) / float64(tolerance.Of(p.span.To))})
			}
		}
	}
	return probes
}

func (d *dating) nextSearch(p *pending, tolerance timeindex.Tolerance, log *logWork) (at int64, useful bool) {
	switch {
	case p.remote && !log.searchRemote: // this proves a bound, and is the earliest that the broker's own disk can answer
		return log.localTime + 1, log.localTime > 0 && p.span.NotAfter == 0 && !log.bounded
	case !p.remote && p.span.From == 0 && !p.span.Hidden && log.localStart > log.log.Start: // back from the end, as the start is remote
		return max(d.now-4*max(d.now-p.span.To, 15_000), log.localTime+1), p.span.To > log.localTime
	}
	// A coarse search serves many rows at once, and shows which of them decide.
	coarse := tolerance
	if coarse.Share = max(coarse.Share, firstRowShare); !p.span.Within(coarse) {
		tolerance = coarse
	}
	return p.span.Probe(tolerance, log.tries)
}

func (d *dating) runProbes(ctx context.Context, probes []probe) {
	searches := make([]cluster.Search, len(probes))
	for i, p := range probes {
		searches[i] = cluster.Search{Partition: p.log.log.Name(), Time: p.time}
	}
	d.searches, d.ranked = d.searches-len(searches), false
	found := d.cluster.Search(ctx, searches)
	for i, p := range probes {
		log, got, at := p.log, found[searches[i]], int64(0)
		if !log.changed {
			log.tries++
		}
		if got.Value.Time.IsZero() { // too large to be in milliseconds
			got.Value.Time = time.UnixMilli(1 << 50)
		}
		log.bounded = log.bounded || p.time == log.localTime+1
		switch log.changed = true; {
		case got.Err != nil || got.Value.Offset >= 0 && got.Value.Time.UnixMilli() < p.time:
			log.unsearched = ctx.Err() == nil
			continue
		case got.Value.Offset < 0:
			log.index.Missed(p.time, log.shape())
		default:
			at = got.Value.Time.UnixMilli()
			log.index.Found(p.time, got.Value.Offset, at)
		}
		if p.check { // leases differ, so that the checks spread over the rounds
			log.index.Checked(got.Value.Offset, at, trustShort.Milliseconds()*int64(50+i%100)/100)
		}
	}
}
