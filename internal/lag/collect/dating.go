package collect

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/timeindex"
	"example.com/tidemark/internal/text"
)

// dating is one round's work on backlogs. Where the budget allows, it reads them all.
// Otherwise it searches by time for every first record, and reads those that matter most.
type dating struct {
	*round
	pending []pending
	logs    []*logWork
	groups  [][]int32 // the backlogs of each group's rows that have a commit
	now     int64

	left, spent int64 // bytes
	ranked      bool  // nothing was learnt since the last ranking
	searches    int   // that may still be made
}

// logWork is a round's work on one partition.
type logWork struct {
	*logMemory
	pending []pending

	located      timeindex.Log // its shape when the spans were taken from the index
	tries        int           // searches so far
	unsearched   bool          // a search failed
	localStart   int64         // of a tiered log
	localTime    int64         // the timestamp there, if it was read
	bounded      bool          // and searched for
	searchRemote bool          // its searches may go to remote storage
}

// older returns the earlier of two timestamps, of which 0 is none.
func older(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// complete counts and dates the backlogs, as far as the budgets and the time allow.
func (d *dating) complete(ctx context.Context) {
	for _, log := range d.logs {
		if log.refuses(d.at) {
			d.passOver(log)
		}
	}
	if d.findRemote(ctx) {
		d.readLocalStarts(ctx)
		d.readRemote(ctx)
	}
	d.readAll(ctx)
	if d.any(func(p *pending) bool { return p.undated }) {
		d.search(ctx)
		d.readWhatMatters(ctx)
		d.search(ctx) // a row that was read may have turned out not to be its group's oldest
		d.estimate()
	}
	for _, log := range d.logs {
		log.keep(d.at)
	}
}

func (d *dating) any(match func(*pending) bool) bool {
	for i := range d.pending {
		if match(&d.pending[i]) {
			return true
		}
	}
	return false
}

// readAll tries for every first record and count. It is soon given up if the budget is too
// small, and then not tried again for a while.
func (d *dating) readAll(ctx context.Context) {
	undated := func() (n float64) {
		for i := range d.pending {
			if p := &d.pending[i]; p.undated && !p.asked && !p.remote {
				n++
			}
		}
		return n
	}
	before, spent := undated(), d.spent
	tooCostly := before*d.costs.perPosition > float64(d.left)
	if tooCostly && d.at.Sub(d.costs.measuredAt) < trustLong {
		return
	}
	reads := d.inTurns(func(p *pending) bool { return !p.remote })
	if tooCostly { // a part is enough to measure again
		reads = d.affordable(reads)
	}
	share := 0.5 // the rest is for searches
	if d.Budget == cluster.NoBudget {
		share = 0.8
	}
	ctx, cancel := withShareOfTime(ctx, share)
	defer cancel()
	d.scan(ctx, reads, cluster.Scan{Budget: d.left, Count: true, AllOrFew: true})
	if d.costs.perPosition = 0; undated() > 0 {
		d.costs.perPosition, d.costs.measuredAt = float64(d.spent-spent)/max(before-undated(), 1), d.at
	}
}

// passOver leaves the backlogs of a log that refuses reads to the searches.
func (d *dating) passOver(log *logWork) {
	for i := range log.pending {
		log.pending[i].absorb(cluster.Backlog{Err: log.refusal}, d.at)
		log.pending[i].asked = true
	}
	d.notes.add("cannot read the records of", "partition", log.log.Name().String(), log.refusal)
}

// inTurns lists some backlogs that no scan has settled: one of each group, then another of
// each, and last those of no commit. The group that begins changes with each round.
func (d *dating) inTurns(match func(*pending) bool) (turns []*pending) {
	if !d.any(func(p *pending) bool { return !p.asked && match(p) }) {
		return nil
	}
	listed := make([]bool, len(d.pending))
	take := func(i int32) bool {
		p := &d.pending[i]
		wanted := !listed[i] && !p.asked && match(p)
		if listed[i] = true; wanted {
			turns = append(turns, p)
		}
		return wanted
	}
	queues := slices.Clone(rotate(d.groups, d.rounds))
	for len(queues) > 0 {
		rest := queues[:0]
		for _, queue := range queues {
			for taken := false; len(queue) > 0 && !taken; queue = queue[1:] {
				taken = take(queue[0])
			}
			if len(queue) > 0 {
				rest = append(rest, queue)
			}
		}
		queues = rest
	}
	for i := range d.pending {
		take(int32(i))
	}
	return turns
}

// rotate starts a list at a place that the golden ratio spreads evenly over the rounds.
func rotate[T any](list []T, round int) []T {
	at := int(float64(round-1)*0.618*float64(len(list))) % max(len(list), 1)
	return append(list[at:len(list):len(list)], list[:at]...)
}

// scan reads some backlogs, with at most the budget that is left.
func (d *dating) scan(ctx context.Context, reads []*pending, scan cluster.Scan) {
	if len(reads) == 0 {
		return
	}
	scan.From, scan.Until = make([]cluster.Position, len(reads)), map[cluster.Partition]int64{}
	for i, p := range reads {
		scan.From[i] = p.position()
		scan.Until[scan.From[i].Partition] = p.until()
	}
	scanned := d.fetch(ctx, scan)
	failed := map[*logMemory]error{}
	for _, p := range reads {
		got := scanned[p.position()]
		d.sawPurge = d.sawPurge || errors.Is(got.Err, kerr.OffsetOutOfRange)
		switch {
		case refused(got.Err) || errors.Is(got.Err, cluster.ErrBatchTooLarge):
			p.memory.refusal, p.memory.refusedAt, failed[p.memory] = got.Err, d.at, got.Err
		case got.Err != nil && p.remote:
			got.Err = errRemote
		case got.Err != nil && !cutShort(got.Err):
			failed[p.memory] = got.Err
		}
		p.absorb(got, d.at)
	}
	for m, err := range failed {
		d.notes.add("cannot read the records of", "partition", m.log.Name().String(), err)
	}
}

// fetch runs a scan, charges it to the budget, and feeds the indexes.
func (d *dating) fetch(ctx context.Context, scan cluster.Scan) map[cluster.Position]cluster.Backlog {
	var bytes int64
	scan.Budget = min(scan.Budget, d.left)
	scan.BatchBytes = func(topic string) int64 { return d.topics[topic].batchBytes }
	scan.OnFetch = func(s cluster.Stretch) { d.round.logs[s.Partition].learn(s, d.at) }
	scan.Progress = func(sofar int64) {
		bytes = sofar
		d.report("reading records: " + text.Bytes(d.spent+sofar))
	}
	scanned := d.cluster.Scan(ctx, scan)
	if d.spent += bytes; d.left != cluster.NoBudget {
		d.left -= bytes
	}
	d.ranked = d.ranked && bytes == 0
	return scanned
}

// estimate dates the backlogs whose first record was not read.
func (d *dating) estimate() {
	d.rank()
	late := d.now - d.MaxTimeLag.Milliseconds()
	for _, log := range d.logs {
		var disordered, bounded bool
		for i := range log.pending {
			p := &log.pending[i]
			if !p.undated {
				continue
			}
			b, at := p.backlog, p.span.Estimate(d.tolerance(p))
			switch {
			case p.span.Hidden && b.Obstacle == lag.OverBudget:
				b.Err = errHidden
			case at == 0 && !p.span.Hidden && p.span.To < late: // late in any case, so the bound will do
				at, bounded = p.span.To, true
			}
			// One offset that nobody reads for long is most likely a transaction marker.
			if at > 0 && (b.Count > 1 || at >= late) {
				b.Oldest, b.NotBefore, b.NotAfter = lag.Timestamp(at), lag.Timestamp(p.span.NotBefore), lag.Timestamp(p.span.NotAfter)
				disordered = disordered || d.disordered(p)
			}
		}
		if disordered {
			d.notes.add("time lag may be more than is estimated for", "partition", log.log.Name().String(), errDisorder)
		}
		if bounded && log.localStart > log.log.Start {
			d.notes.add("time lag is only a lower bound for", "partition", log.log.Name().String(), errRemote)
		} else if bounded {
			d.notes.add("time lag is only a lower bound for", "partition", log.log.Name().String(), errUnsearched)
		}
	}
}

var (
	errHidden     = errors.New("the oldest unread record was not read, and searches by time cannot find it: it has no timestamp, or follows one from the future")
	errDisorder   = errors.New("the topic's timestamps are out of order")
	errUnsearched = errors.New("the searches by time did not reach its oldest unread record")
)
