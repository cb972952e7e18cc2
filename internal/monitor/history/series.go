package history

import (
	"bytes"
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"example.com/tidemark/internal/lag"
)

// tier holds one frame for each step. Every sample goes into every tier at once,
// so there is no later pass that a kill could interrupt.
type tier struct {
	name       string
	step, keep time.Duration
}

var tiers = []tier{
	{"samples", time.Millisecond, time.Hour},
	{"minutes", time.Minute, 12 * time.Hour},
	{"ten-minutes", 10 * time.Minute, 4 * 24 * time.Hour},
	{"hours", time.Hour, Keep},
}

// entryOverhead is what a key and bbolt's bookkeeping add to a value.
const entryOverhead = 48

func (s *Store) addPoints(tx *bolt.Tx, at time.Time, points map[string]Point) error {
	sample := newFrame(points)
	for _, t := range tiers {
		b := tx.Bucket([]byte(t.name))
		b.FillPercent = 1 // keys only grow
		key := appendTime(nil, at.Truncate(t.step))
		old := b.Get(key)
		merged := frame(old).worsen(sample).sealed(key)
		if bytes.Equal(old, merged) || uint64(len(merged)) > s.share {
			continue
		}
		// The bucket's sequence counts its bytes.
		size := b.Sequence() + uint64(len(merged)-len(old))
		if old == nil {
			size += entryOverhead
		}
		if err := b.Put(key, merged); err != nil {
			return err
		}
		if err := s.trim(b, size, key, at.Add(-t.keep)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) trim(b *bolt.Bucket, size uint64, newest []byte, oldest time.Time) error {
	c := b.Cursor()
	for key, value := c.First(); bytes.Compare(key, newest) < 0 && (size > s.share || timeFrom(key).Before(oldest)); key, value = c.First() {
		size -= uint64(len(value)) + entryOverhead
		if err := c.Delete(); err != nil {
			return err
		}
	}
	return b.SetSequence(size)
}

// Query asks for one group's points.
type Query struct {
	Group    string
	From, To time.Time
	// Limit is the most points wanted. Neighbours are merged to meet it.
	Limit int
	// Gap is the longest pause between samples that is not a hole.
	Gap time.Duration
}

// Series returns points in order of time, each from the finest tier that still
// has it. Where nothing was seen, it puts one point with no figures.
func (s *Store) Series(q Query) ([]Point, error) {
	if q.Limit <= 0 || q.To.Before(q.From) {
		return nil, errors.New("a series needs a limit above zero, and an end that is not before its start")
	}
	var spans []span
	err := s.view(func(tx *bolt.Tx) error {
		until := q.To.Add(time.Millisecond)
		for _, t := range tiers {
			c := tx.Bucket([]byte(t.name)).Cursor()
			spans = slices.Concat(t.read(c, idOf(q.Group), q.From, until), spans)
			if first, _ := c.First(); first != nil && timeFrom(first).Before(until) {
				until = timeFrom(first)
			}
		}
		return nil
	})
	return thin(withHoles(spans, q.Gap), q.Limit), err
}

// span is a point and the end of the time that it stands for.
type span struct {
	Point
	end time.Time
}

// read returns the frames that start at from or later, and are over by until.
func (t tier) read(c *bolt.Cursor, id groupID, from, until time.Time) []span {
	var spans []span
	for key, value := c.Seek(appendTime(nil, from)); key != nil; key, value = c.Next() {
		at := timeFrom(key)
		if at.Add(t.step).After(until) {
			break
		}
		if p, ok := frame(value).find(id); ok {
			p.At = at
			spans = append(spans, span{p, at.Add(t.step)})
		}
	}
	return spans
}

func withHoles(spans []span, gap time.Duration) []Point {
	points := make([]Point, 0, len(spans))
	for i, s := range spans {
		if i > 0 {
			before := spans[i-1]
			// Up to one step is left out where two tiers meet.
			if s.At.Sub(before.end) > max(gap, before.end.Sub(before.At)) {
				points = append(points, Point{At: before.end, Verdict: lag.Unknown})
			}
		}
		points = append(points, s.Point)
	}
	return points
}

// thin merges the points of each equal part of their time. A part that ends in
// a hole keeps that too, if the next part is empty and so leaves room for it.
func thin(points []Point, limit int) []Point {
	if len(points) <= limit {
		return points
	}
	start := points[0].At
	width := points[len(points)-1].At.Sub(start)/time.Duration(limit) + 1
	part := func(i int) time.Duration { return points[i].At.Sub(start) / width }
	out := []Point{points[0]}
	for i := 1; i < len(points); i++ {
		opensHole := points[i].Verdict == lag.Unknown && points[i].Lag == nil && i+1 < len(points) && part(i+1) > part(i)+1
		if part(i) == part(i-1) && !opensHole {
			out[len(out)-1].worsen(points[i])
		} else {
			out = append(out, points[i])
		}
	}
	return out
}
