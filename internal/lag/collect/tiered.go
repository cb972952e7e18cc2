package collect

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"example.com/tidemark/internal/cluster"
)

// remoteReads is how many first records are taken from remote storage in a minute, or one
// for each group in a round if that is more. Each is slow, and may be paid for.
const remoteReads = 24

var errRemote = errors.New("its oldest unread record is in remote storage, which is read sparingly")

// findRemote marks the backlogs that start in remote storage, and reports whether there are any.
// With no budget, all are read like any other.
func (d *dating) findRemote(ctx context.Context) bool {
	var tiered []cluster.Partition
	for _, log := range d.logs {
		if log.topic.tiered && d.Budget != cluster.NoBudget {
			tiered = append(tiered, log.log.Name())
		}
	}
	starts := d.cluster.LocalStarts(ctx, tiered)
	for _, log := range d.logs {
		if start := starts[log.log.Name()]; start.Err == nil {
			log.localStart = start.Value
		}
		for i := range log.pending {
			if p := &log.pending[i]; p.from < log.localStart {
				if p.remote = true; p.undated {
					p.obstruct(errRemote)
				}
			}
		}
	}
	return slices.ContainsFunc(d.logs, (*logWork).hasRemote)
}

func (l *logWork) hasRemote() bool {
	return l.localStart > 0 && slices.ContainsFunc(l.pending, func(p pending) bool { return p.remote && p.undated })
}

// readLocalStarts dates the oldest record on the broker's own disk, which bounds all before it.
func (d *dating) readLocalStarts(ctx context.Context) {
	ctx, cancel := withShareOfTime(ctx, 0.2)
	defer cancel()
	scan := cluster.Scan{Budget: d.left / 2, Until: map[cluster.Partition]int64{}}
	var logs []*logWork
	for _, log := range d.logs {
		if !log.hasRemote() {
			continue
		}
		if log.local.Offset == log.localStart {
			log.localTime = log.local.Time.UnixMilli()
		} else if !log.refuses(d.at) {
			scan.From = append(scan.From, cluster.Position{Partition: log.log.Name(), Offset: log.localStart})
			scan.Until[log.log.Name()], logs = log.log.LastStable, append(logs, log)
		}
	}
	scanned := d.fetch(ctx, scan)
	for i, log := range logs {
		switch got := scanned[scan.From[i]]; {
		case refused(got.Err):
			log.refusal, log.refusedAt = got.Err, d.at
			d.passOver(log)
		case got.First != nil && !got.First.Time.IsZero():
			log.local, log.localTime = cluster.Mark{Offset: log.localStart, Time: got.First.Time}, got.First.Time.UnixMilli()
		}
	}
	// Where records may not be read, searches are all there is. A few logs get them in each round.
	var forbidden []*logWork
	for _, log := range d.logs {
		if log.hasRemote() && log.refuses(d.at) {
			forbidden = append(forbidden, log)
		}
	}
	slices.SortFunc(forbidden, func(a, b *logWork) int { return a.log.Name().Compare(b.log.Name()) })
	for _, log := range rotate(forbidden, d.rounds)[:min(len(forbidden), remoteReads/6)] {
		log.searchRemote = true
	}
}

// readRemote reads a few first records from remote storage: for each group in turn, the one
// that has the largest share of its log unread.
func (d *dating) readRemote(ctx context.Context) {
	d.rank()
	wanted := func(p *pending) bool {
		return p.remote && p.undated && !p.memory.refuses(d.at) && !p.span.Within(d.tolerance(p))
	}
	if !d.any(wanted) {
		return
	}
	unread := func(i int32) float64 {
		p := &d.pending[i]
		return float64(p.until()-p.from) / float64(p.until()-p.memory.log.Start)
	}
	groups := 0
	for _, g := range d.groups {
		if slices.ContainsFunc(g, func(i int32) bool { return wanted(&d.pending[i]) }) {
			slices.SortStableFunc(g, func(a, b int32) int { return cmp.Compare(unread(b), unread(a)) })
			groups++
		}
	}
	ctx, cancel := withShareOfTime(ctx, 0.4)
	defer cancel()
	reads := d.inTurns(wanted)
	reads = reads[:min(len(reads), max(int(remoteReads*d.share), groups))]
	// A scan reads a log from its start on, so each group's first goes in one of its own.
	d.scan(ctx, reads[:min(groups, len(reads))], cluster.Scan{Budget: d.left / 2, OneAtATime: true})
	d.scan(ctx, reads[min(groups, len(reads)):], cluster.Scan{Budget: d.left / 2, OneAtATime: true})
}
