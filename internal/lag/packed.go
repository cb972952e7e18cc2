package lag

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// PackedRows is a group's judged rows in about 50 bytes each, where a Row with its figures takes 260.
// It never changes. The zero value has no rows.
type PackedRows struct {
	logs []*Log
	// Each row has its marks, and then the figures that they announce.
	data []byte
	// These have an entry for each row that differs from the one before.
	owners []*Member
	errors []*string
}

// The marks of a packed row. Below them are those of its counts and its ages, in order.
const (
	hasLossAt = 1 << (8 + iota)
	hasBounds
	hasFilled
	exactUnread
	exactTimeLag
	otherOwner
	otherError
)

func (r *Row) counts() [4]**int64 { return [...]**int64{&r.Committed, &r.Lag, &r.Unread, &r.Lost} }

func (r *Row) ages() [4]**Seconds {
	return [...]**Seconds{&r.TimeLag, &r.TimeLagMin, &r.TimeLagMax, &r.Waited}
}

func markIf(applies bool, mark uint16) uint16 {
	if applies {
		return mark
	}
	return 0
}

// Pack packs the rows of the group that was judged last.
func (e *Evaluator) Pack(state *GroupState) PackedRows {
	p, data := PackedRows{logs: make([]*Log, len(state.Positions))}, e.packing[:0]
	var owner *Member
	var failure *string
	for i := range state.Positions {
		r, at, marks := &e.rows[i], &state.Positions[i], uint16(0)
		if p.logs[i] = at.Log; at.Owner != owner {
			owner, p.owners, marks = at.Owner, append(p.owners, at.Owner), otherOwner
		}
		if compareKnown(r.Error, failure) != 0 {
			failure, p.errors, marks = r.Error, append(p.errors, r.Error), marks|otherError
		}
		data = r.appendPacked(data, marks)
	}
	e.packing, p.data = data, slices.Clone(data)
	return p
}

func (r *Row) appendPacked(b []byte, marks uint16) []byte {
	start := len(b)
	b = append(b, 0, 0, byte(r.Verdict), byte(r.Cause))
	// Rates are measured in 32 bits.
	b = binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(r.ProduceRate)))
	b = binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(r.ConsumeRate)))
	b = binary.AppendVarint(b, int64(r.wait))
	for i, count := range r.counts() {
		if *count != nil {
			b, marks = binary.AppendVarint(b, **count), marks|1<<i
		}
	}
	for i, age := range r.ages() {
		if *age != nil { // in whole milliseconds
			b, marks = binary.AppendVarint(b, int64(math.RoundToEven(float64(**age)*1000))), marks|1<<(4+i)
		}
	}
	if r.LossAt != nil {
		b, marks = binary.AppendVarint(b, r.LossAt.UnixMilli()), marks|hasLossAt
	}
	if r.filled != 0 {
		b, marks = binary.AppendVarint(b, int64(math.Float64bits(r.filled))), marks|hasFilled
	}
	marks |= markIf(r.HighWatermark != nil, hasBounds) | markIf(r.UnreadExact, exactUnread) | markIf(r.TimeLagExact, exactTimeLag)
	binary.LittleEndian.PutUint16(b[start:], marks)
	return b
}

// Len is the number of rows.
func (p *PackedRows) Len() int { return len(p.logs) }

// Positions returns the rows' logs, commits and owners.
func (p *PackedRows) Positions() []Position {
	positions := make([]Position, p.Len())
	p.unpack(new(RowBuffer), func(i int, r *Row, owner *Member) {
		if positions[i] = (Position{Log: p.logs[i], Committed: NoCommit, Owner: owner}); r.Committed != nil {
			positions[i].Committed = *r.Committed
		}
	})
	return positions
}

// RowBuffer holds one group's unpacked rows after another. The zero value is ready.
type RowBuffer struct {
	rows   []Row
	values []rowValues
}

// rowValues is what an unpacked row points to.
type rowValues struct {
	counts [4]int64
	ages   [4]Seconds
	lossAt time.Time
}

// Unpack returns the rows, which last until the buffer's next use.
func (p *PackedRows) Unpack(into *RowBuffer) []Row {
	p.unpack(into, func(_ int, r *Row, owner *Member) { r.setOwner(owner) })
	return into.rows[:p.Len()]
}

func (p *PackedRows) unpack(into *RowBuffer, visit func(i int, r *Row, owner *Member)) {
	if n := p.Len(); into.rows == nil || n > len(into.rows) {
		into.rows, into.values = make([]Row, n), make([]rowValues, n)
	}
	rest := *p
	var owner *Member
	var failure *string
	for i, log := range p.logs {
		r, marks := &into.rows[i], binary.LittleEndian.Uint16(rest.data)
		if marks&otherOwner != 0 {
			owner, rest.owners = rest.owners[0], rest.owners[1:]
		}
		if marks&otherError != 0 {
			failure, rest.errors = rest.errors[0], rest.errors[1:]
		}
		if *r = (Row{Topic: log.Topic, Partition: log.Partition, Error: failure}); marks&hasBounds != 0 {
			r.setBounds(log)
		}
		rest.data = r.readPacked(rest.data, marks, &into.values[i])
		visit(i, r, owner)
	}
}

// readPacked returns what follows the row.
func (r *Row) readPacked(b []byte, marks uint16, v *rowValues) []byte {
	r.Verdict, r.Cause = Verdict(b[2]), Cause(b[3])
	r.UnreadExact, r.TimeLagExact = marks&exactUnread != 0, marks&exactTimeLag != 0
	r.ProduceRate = float64(math.Float32frombits(binary.LittleEndian.Uint32(b[4:])))
	r.ConsumeRate = float64(math.Float32frombits(binary.LittleEndian.Uint32(b[8:])))
	read := 12
	next := func() int64 {
		n, size := binary.Varint(b[read:])
		read += size
		return n
	}
	r.wait = time.Duration(next())
	for i, count := range r.counts() {
		if marks&(1<<i) != 0 {
			*count = set(&v.counts[i], next())
		}
	}
	for i, age := range r.ages() {
		if marks&(1<<(4+i)) != 0 {
			*age = set(&v.ages[i], Seconds(next())/1000)
		}
	}
	if marks&hasLossAt != 0 {
		r.LossAt = set(&v.lossAt, time.UnixMilli(next()).UTC())
	}
	if marks&hasFilled != 0 {
		r.filled = math.Float64frombits(uint64(next()))
	}
	return b[read:]
}
