package commits

import "encoding/binary"

// An entry tells what is new about one group. It has the group's number in the segment, as
// a difference from that of the entry before; its name, the first time; one of these kinds;
// and a body with its length. A group with no entry in a frame is as it was.
const (
	wholeEntry  = iota // all its rows
	movedEntry         // how the same rows have moved
	unreadEntry        // it could not be read: its last sighting, and its rows then
	goneEntry          // it does not exist
)

// group is where one group was last seen to stand.
type group struct {
	name   string
	rows   []row
	seen   sighting
	unread bool // in the latest frame
	gone   bool
	// stood is the sighting before seen, if that had the same rows, and else seen. A change can
	// come while a sample is being read, and so before its time, but not before the last one's.
	stood  sighting
	keptAt int64 // the latest sighting that is among the kept positions

	number int // in the segment, from 1; 0 if it has no entry there yet
	frame  int // the last that named it
}

// encoder turns one state of the groups after another into the frames of a segment.
type encoder struct {
	groups map[string]*group

	frame, numbered, lastNumber int
	entries, body               []byte
}

func newEncoder() *encoder { return &encoder{groups: map[string]*group{}} }

// startSegment makes the next frame a snapshot.
func (e *encoder) startSegment() {
	e.numbered = 0
	for _, g := range e.groups {
		g.number = 0
	}
}

func (e *encoder) startFrame() { e.frame, e.lastNumber, e.entries = e.frame+1, 0, e.entries[:0] }

func (e *encoder) named(name string) *group {
	g := e.groups[name]
	if g == nil {
		g = &group{name: name}
		e.groups[name] = g
	}
	g.frame = e.frame
	return g
}

func (e *encoder) read(name string, rows []row, seen sighting) {
	g := e.named(name)
	alike, equal := compare(g.rows, rows)
	if g.stood = seen; equal && g.seen.at != 0 && g.seen.at < seen.at {
		g.stood = g.seen
	}
	switch {
	case g.number == 0 || g.unread || !alike:
		e.add(g, wholeEntry, appendWhole(e.body[:0], rows))
	case !equal:
		e.add(g, movedEntry, appendMoves(e.body[:0], g.rows, rows))
	}
	if len(rows) != len(g.rows) {
		g.rows = make([]row, len(rows))
	}
	copy(g.rows, rows)
	g.seen, g.unread = seen, false
}

func (e *encoder) notRead(g *group) {
	if g.number == 0 || !g.unread {
		e.add(g, unreadEntry, appendWhole(binary.AppendVarint(binary.AppendVarint(e.body[:0], g.seen.began), g.seen.at), g.rows))
	}
	g.unread = true
}

// finishFrame deals with the groups that the frame has not named.
func (e *encoder) finishFrame(f frame, mayExist bool) frame {
	for _, g := range e.groups {
		switch {
		case g.frame == e.frame:
		case mayExist:
			e.notRead(g)
		default:
			e.remove(g)
		}
	}
	return f.with(e.entries)
}

func (e *encoder) remove(g *group) {
	e.add(g, goneEntry, e.body[:0])
	delete(e.groups, g.name)
}

func (e *encoder) add(g *group, kind int, body []byte) {
	isNew := g.number == 0
	if isNew {
		e.numbered++
		g.number = e.numbered
	}
	b := binary.AppendVarint(e.entries, int64(g.number-e.lastNumber))
	if isNew {
		b = appendBytes(b, g.name)
	}
	e.entries, e.body, e.lastNumber = appendBytes(appendCount(b, kind), body), body, g.number
}

// decoder follows the frames of one segment.
type decoder struct {
	want     func(name string) bool // all, if nil
	groups   map[string]*group
	numbered []*group // nil where a group is not wanted
	frame    int
	entries  []byte
}

func newDecoder(want func(string) bool) *decoder {
	return &decoder{want: want, groups: map[string]*group{}}
}

// apply takes the next frame. A group's seen is set only while it is unread.
func (d *decoder) apply(f frame) (err error) {
	d.frame++
	if d.entries, err = unpacker().DecodeAll(f.packed, d.entries[:0]); err != nil {
		return errEncoding
	}
	r := reader{data: d.entries}
	for number := int64(0); len(r.data) > 0; {
		if number += r.int(); number == int64(len(d.numbered))+1 {
			d.meet(string(r.bytes()))
		} else if number < 1 || number > int64(len(d.numbered)) {
			return errEncoding
		}
		kind, body := r.count(goneEntry), reader{data: r.bytes()}
		if g := d.numbered[number-1]; g != nil {
			g.apply(kind, &body)
			g.frame = d.frame
		}
		if r.bad || body.bad {
			return errEncoding
		}
	}
	return nil
}

func (d *decoder) meet(name string) {
	var g *group
	if d.want == nil || d.want(name) {
		g = &group{name: name}
		d.groups[name] = g
	}
	d.numbered = append(d.numbered, g)
}

func (g *group) apply(kind int, body *reader) {
	g.unread, g.gone = kind == unreadEntry, kind == goneEntry
	if g.unread {
		g.seen = sighting{began: body.int(), at: body.int()}
	}
	if kind == movedEntry {
		body.moves(g.rows)
	} else {
		g.rows = body.whole(g.rows[:0])
	}
}

// copyFrom returns a frame that brings the encoder to the decoder's state.
func (e *encoder) copyFrom(d *decoder, f frame) frame {
	e.startFrame()
	for _, g := range d.numbered {
		switch {
		case g.gone:
		case g.unread:
			own := e.named(g.name)
			own.rows, own.seen, own.stood = append(own.rows[:0], g.rows...), g.seen, g.seen
			e.notRead(own)
		default:
			e.read(g.name, g.rows, f.sighting)
		}
	}
	for _, g := range d.groups {
		if g.gone && e.groups[g.name] != nil {
			e.remove(e.groups[g.name])
		}
	}
	return e.finishFrame(f, f.partial)
}
