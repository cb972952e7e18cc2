package store

import (
	"cmp"
	"maps"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/segment"
)

// tail is a segment that may have grown since its partition was saved.
type tail struct {
	segment      *segment.Segment
	acknowledged int64 // bytes

	// These are what a scan found.
	grown    bool
	torn     int64 // bytes
	stranded bool  // it follows a torn write
}

// recoverTails scans the partitions side by side, and changes files only once none has shown damage.
func (r *recovery) recoverTails() error {
	partitions := slices.Collect(r.Partitions)
	errs := make([]error, len(partitions))
	var scans errgroup.Group
	scans.SetLimit(runtime.GOMAXPROCS(0))
	for i, p := range partitions {
		scans.Go(func() error {
			errs[i] = r.scanTails(p)
			return errs[i]
		})
	}
	if scans.Wait() != nil {
		return cmp.Or(errs...) // the same one at every start
	}
	for _, p := range partitions {
		for _, t := range r.tailsOf(p) {
			if err := r.discardTorn(p, t); err != nil {
				return err
			}
		}
		p.acknowledge(p.next)
		p.account()
	}
	return nil
}

func (r *recovery) tailsOf(p *Partition) []*tail {
	return slices.SortedFunc(maps.Values(r.tails[p]), func(a, b *tail) int { return cmp.Compare(a.segment.Info().Base, b.segment.Info().Base) })
}

func (t *tail) name(p *Partition) string { return path.Join(p.topic.dir, t.segment.Info().FileName()) }

func (r *recovery) scanTails(p *Partition) (err error) {
	now := r.nowMillis()
	for _, t := range r.tailsOf(p) {
		if base := t.segment.Info().Base; t.segment != p.active && base != p.next {
			if t.acknowledged > 0 {
				return disk.Damage(r.Dir, t.name(p), 0, "it starts at offset %d, and the log before it ends at %d", base, p.next)
			}
			t.stranded = true
			continue
		}
		t.torn, err = t.segment.Recover(t.acknowledged, now, func(b batch.Batch) {
			p.producers.Apply(b, now)
			p.next, t.grown = b.NextOffset(), true
		})
		if err != nil {
			return err
		}
		if t.grown && t.segment != p.active {
			p.segments, p.active = append(p.segments, t.segment), t.segment
		}
	}
	return nil
}

// discardTorn trims a torn write, and marks an empty segment for removal.
func (r *recovery) discardTorn(p *Partition, t *tail) error {
	file, size := r.Dir.Path(t.name(p)), t.segment.Info().Size
	if t.grown {
		r.grown = append(r.grown, t.segment)
		p.markUnsaved()
	}
	if t.stranded {
		r.Logger.Warn("Removing a segment that follows a torn write", "file", file)
	}
	if t.torn > 0 {
		if err := t.segment.Trim(); err != nil {
			return err
		}
		r.Logger.Warn("Trimmed a torn write from the end of a log", "file", file, "position", size, "bytes", t.torn)
	}
	if size == 0 {
		t.segment.Release()
		r.leftovers = append(r.leftovers, t.name(p))
	}
	return nil
}
