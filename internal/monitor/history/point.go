package history

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"example.com/tidemark/internal/lag"
)

// Point is a group's figures at one time, or the worst of each in a span that
// starts then. Unknown is nil.
type Point struct {
	At           time.Time    `json:"at"`
	Lag          *int64       `json:"lag"`
	Unread       *int64       `json:"unread"`
	UnreadExact  bool         `json:"unread_exact"`
	TimeLag      *lag.Seconds `json:"time_lag_seconds"`
	TimeLagExact bool         `json:"time_lag_exact"`
	Verdict      lag.Verdict  `json:"verdict"`
}

// worsen takes the worse of each figure, so that thinning hides no peak.
func (p *Point) worsen(q Point) {
	p.Verdict = max(p.Verdict, q.Verdict)
	if exceeds(q.Lag, p.Lag) {
		p.Lag = q.Lag
	}
	if exceeds(q.Unread, p.Unread) {
		p.Unread, p.UnreadExact = q.Unread, q.UnreadExact
	}
	if exceeds(q.TimeLag, p.TimeLag) {
		p.TimeLag, p.TimeLagExact = q.TimeLag, q.TimeLagExact
	}
}

func exceeds[T cmp.Ordered](a, b *T) bool { return a != nil && (b == nil || *a > *b) }

// A frame holds all groups' points for one time, as records in order of id:
// id (8 bytes), lag (8), unread (8), time lag (4), verdict (1) and flags (1).
// One value a sample keeps a write to a few pages, however many groups it has.
type frame []byte

const recordSize = 30

const (
	hasLag = 1 << iota
	hasUnread
	hasTimeLag
	unreadExact
	timeLagExact
)

// storedVerdicts fixes each verdict's byte, whatever becomes of their ranking.
var storedVerdicts = []lag.Verdict{
	lag.OK, lag.Unknown, lag.Uncommitted, lag.Expiring, lag.Behind, lag.FallingBehind,
	lag.Blocked, lag.Stopped, lag.Stuck, lag.PastEnd, lag.AtRisk, lag.DataLost, lag.Rebalancing, lag.Missing,
}

func newFrame(points map[string]Point) frame {
	names := make(map[groupID]string, len(points))
	for name := range points {
		names[idOf(name)] = name
	}
	f := make(frame, 0, len(points)*recordSize)
	for _, id := range slices.SortedFunc(maps.Keys(names), func(a, b groupID) int { return bytes.Compare(a[:], b[:]) }) {
		f = f.append(id[:], points[names[id]])
	}
	return f
}

func (f frame) append(id []byte, p Point) frame {
	var flags byte
	for bit, set := range []bool{p.Lag != nil, p.Unread != nil, p.TimeLag != nil, p.UnreadExact, p.TimeLagExact} {
		if set {
			flags |= 1 << bit
		}
	}
	f = append(f, id...)
	f = binary.BigEndian.AppendUint64(f, uint64(orZero(p.Lag)))
	f = binary.BigEndian.AppendUint64(f, uint64(orZero(p.Unread)))
	f = binary.BigEndian.AppendUint32(f, math.Float32bits(float32(orZero(p.TimeLag))))
	return append(f, byte(slices.Index(storedVerdicts, p.Verdict)), flags)
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func (f frame) len() int        { return len(f) / recordSize }
func (f frame) id(i int) []byte { return f[i*recordSize:][:len(groupID{})] }

func (f frame) point(i int) Point {
	r := f[i*recordSize:][:recordSize]
	flags := r[29]
	p := Point{UnreadExact: flags&unreadExact != 0, TimeLagExact: flags&timeLagExact != 0, Verdict: lag.Unknown}
	if int(r[28]) < len(storedVerdicts) {
		p.Verdict = storedVerdicts[r[28]]
	}
	if flags&hasLag != 0 {
		p.Lag = new(int64(binary.BigEndian.Uint64(r[8:])))
	}
	if flags&hasUnread != 0 {
		p.Unread = new(int64(binary.BigEndian.Uint64(r[16:])))
	}
	if seconds := float64(math.Float32frombits(binary.BigEndian.Uint32(r[24:]))); flags&hasTimeLag != 0 && seconds >= 0 && seconds <= math.MaxFloat32 {
		p.TimeLag = new(lag.Seconds(math.Round(seconds*1000) / 1000))
	}
	return p
}

func (f frame) find(id groupID) (Point, bool) {
	i, found := sort.Find(f.len(), func(i int) int { return bytes.Compare(id[:], f.id(i)) })
	if !found {
		return Point{}, false
	}
	return f.point(i), true
}

// worsen returns a frame with the groups of both, each at its worst.
func (f frame) worsen(g frame) frame {
	out := make(frame, 0, max(len(f), len(g)))
	for f.len() > 0 && g.len() > 0 {
		switch order := bytes.Compare(f.id(0), g.id(0)); {
		case order < 0:
			out, f = append(out, f[:recordSize]...), f[recordSize:]
		case order > 0:
			out, g = append(out, g[:recordSize]...), g[recordSize:]
		default:
			p := f.point(0)
			p.worsen(g.point(0))
			out, f, g = out.append(f.id(0), p), f[recordSize:], g[recordSize:]
		}
	}
	return append(append(out, f[:f.len()*recordSize]...), g[:g.len()*recordSize]...)
}
