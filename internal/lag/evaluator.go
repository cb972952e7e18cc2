package lag

import "time"

// Evaluator judges one group after another in the same memory. The rows that it
// returns last only until its next use.
type Evaluator struct {
	rows    []Row
	figures []figures
	packing []byte
}

// figures holds what a row points to. One pointer into a reading would keep all of it in memory.
type figures struct {
	committed         int64
	lag, unread, lost int64
	timeLag           Seconds
	least, most       Seconds // the bounds on timeLag
	waited            Seconds
	lossAt            time.Time
}

func set[T any](place *T, value T) *T {
	*place = value
	return place
}

func (e *Evaluator) judgeRows(j *evaluation) []Row {
	n := len(j.Positions)
	if e.rows == nil || n > len(e.rows) {
		e.rows, e.figures = make([]Row, n), make([]figures, n)
	}
	for i := range j.Positions {
		j.fillRow(i, &e.rows[i], &e.figures[i])
	}
	return e.rows[:n]
}

// Group judges a group. All of the result but its rows may be kept.
func (e *Evaluator) Group(state *GroupState, rules Rules, history History) Group {
	j := newEvaluation(state, rules, history)
	return j.group(e.judgeRows(j))
}
