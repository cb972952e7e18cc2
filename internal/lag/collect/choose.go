package collect

import (
	"context"
	"slices"

	"example.com/tidemark/internal/cluster"
)

// shortTail is the most offsets that are likely to be transaction markers alone.
const shortTail = 8

// readWhatMatters spends the bytes that are left, on the first records that searches tell
// least of, then on each group's oldest, then on the rest. A group that moves needs the same
// again in the next round, so it gets a smaller share.
func (d *dating) readWhatMatters(ctx context.Context) {
	ctx, cancel := withShareOfTime(ctx, 0.7)
	defer cancel()
	readable := func(p *pending) bool { return p.undated && !p.remote }
	d.scan(ctx, d.oneOfEachUnsampledTopic(), cluster.Scan{Budget: d.left / 2})
	d.scan(ctx, d.affordable(d.inTurns(func(p *pending) bool { return readable(p) && d.unsearchable(p) })), cluster.Scan{Budget: d.left / 2})

	for pass := range 3 { // a read may show that another row is the oldest
		d.rank()
		oldest := d.oldestOfEachGroup(readable)
		moving := slices.DeleteFunc(slices.Clone(oldest), func(p *pending) bool { return p.still })
		still, spent := slices.DeleteFunc(oldest, func(p *pending) bool { return !p.still }), d.spent
		d.scan(ctx, still, cluster.Scan{Budget: d.left})
		learnt := d.spent > spent
		if pass == 0 {
			d.scan(ctx, moving, cluster.Scan{Budget: d.left / 8})
		}
		if !learnt {
			break
		}
	}
	d.scan(ctx, d.affordable(d.inTurns(func(p *pending) bool { return readable(p) && d.disordered(p) })), cluster.Scan{Budget: d.left})
	d.scan(ctx, d.affordable(d.inTurns(func(p *pending) bool { return !p.remote && p.still })), cluster.Scan{Budget: d.left, Count: true})
}

// affordable cuts a list down to what the budget might cover, which keeps a scan small.
func (d *dating) affordable(reads []*pending) []*pending {
	return reads[:int(min(float64(len(reads)), 2*float64(max(d.left, 0))/max(d.costs.perPosition, 1)+1))]
}

// oneOfEachUnsampledTopic picks reads that show whether each topic has transactions, which bounds depend on.
func (d *dating) oneOfEachUnsampledTopic() []*pending {
	picked := map[*topicMemory]bool{}
	reads := d.inTurns(func(p *pending) bool { return !p.memory.topic.sampled && p.undated && !p.remote })
	return slices.DeleteFunc(reads, func(p *pending) bool {
		repeat := picked[p.memory.topic]
		picked[p.memory.topic] = true
		return repeat
	})
}

// unsearchable reports whether only reading can date a backlog, or tell that it is one.
func (d *dating) unsearchable(p *pending) bool {
	return p.span.From == 0 || p.until()-p.from <= shortTail && p.span.From < d.now-d.MaxTimeLag.Milliseconds()/2
}

// disordered reports whether the topic's timestamps stray by more than an estimate may.
func (d *dating) disordered(p *pending) bool {
	return p.memory.topic.backstep > leastMillis && p.memory.topic.backstep > d.tolerance(p).Of(p.span.To) && p.span.NotBefore == 0
}

// oldestOfEachGroup picks the row that seems to be each group's oldest, unless that one was read.
func (d *dating) oldestOfEachGroup(match func(*pending) bool) (picks []*pending) {
	picked := map[*pending]bool{}
	for _, g := range rotate(d.groups, d.rounds) {
		var pick *pending
		oldest := d.oldestRead(g)
		for _, i := range g {
			if p := &d.pending[i]; !p.asked && match(p) {
				if at := max(p.span.Estimate(d.tolerance(p)), 1); oldest == 0 || at < oldest {
					pick, oldest = p, at
				}
			}
		}
		if pick != nil && !picked[pick] {
			picks, picked[pick] = append(picks, pick), true
		}
	}
	return picks
}
