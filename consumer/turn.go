package consumer

import "time"

const (
	// turnLength is how long a worker stays with one partition while others wait. Changing
	// partitions after every record would cost a quick handler a tenth of its speed.
	turnLength = time.Millisecond
	// These spare most records the reading of the clock.
	trustAfter, clockEvery = 64, 8
)

// turn is a worker's run of records from one partition.
type turn struct {
	began   time.Time
	handled int
}

func (s *schedule) newTurn() turn {
	if s.width > 1 {
		return turn{}
	}
	return turn{began: time.Now()}
}

// over is asked after each record. It looks away only once the handler has shown that it is quick.
func (t *turn) over() bool {
	t.handled++
	return (t.handled < trustAfter || t.handled%clockEvery == 0) && time.Since(t.began) >= turnLength
}

// carryOn stores a task that has succeeded, and makes it stand for the next record of its batch.
// It reports false, and changes nothing, if the task must be finished instead.
func (r *runner) carryOn(t *task, turn *turn) bool {
	p, b := t.part, t.batch
	if r.width > 1 || b.lease != p.lease || b.taken == len(b.records) || !p.deliverable() || r.stopping() || turn.over() {
		return false
	}
	t.store()
	_, t.record, t.after = p.pop()
	t.offset, t.timestamp = t.record.Offset, t.record.Timestamp
	p.window.furthest = t.offset
	return true
}
