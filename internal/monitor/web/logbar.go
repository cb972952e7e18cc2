package web

import (
	"cmp"
	"slices"

	"example.com/tidemark/internal/lag"
)

// leastShare keeps a small part of a long log visible, in percent.
const leastShare = 1.5

// logBar is a picture of one partition's log. Positions are in percent of its width.
type logBar struct {
	Parts []logPart
	// Commit is nil if there is none.
	Commit *float64
}

// logPart is a stretch of offsets that are all lost, read, unread, and so on.
type logPart struct {
	Kind     string
	Offsets  *int64
	X, Width float64
}

// newLogBar returns nil if the log's bounds are not known.
func newLogBar(r lag.Row) *logBar {
	if r.LogStart == nil || r.LastStable == nil || r.HighWatermark == nil {
		return nil
	}
	start, stable, end := *r.LogStart, *r.LastStable, *r.HighWatermark
	commit, lost := start, int64(0)
	if r.Lag != nil { // A share group is further than its start offset.
		commit = end - *r.Lag
	} else if r.Committed != nil {
		commit = *r.Committed
	}
	if r.Lost != nil {
		lost = *r.Lost
	}
	next := min(max(commit, start), end)
	bar := &logBar{}
	bar.add("lost", lost)
	bar.add("read", next-start)
	bar.add("unread", stable-next)
	bar.add("held", end-max(stable, next))
	bar.add("beyond", commit-end)
	bar.layOut()
	if r.Committed != nil {
		bar.Commit = new(0.0)
		for _, part := range bar.Parts {
			if part.Kind == "read" || part.Kind == "beyond" {
				*bar.Commit = part.X + part.Width
			}
		}
	}
	return bar
}

// label is a named offset of a log.
type label struct {
	Name   string
	Offset *int64
}

// marks lists a row's offsets in the order in which they lie in its picture.
func marks(r lag.Row) []label {
	all := []label{{"start", r.LogStart}, {"commit", r.Committed}, {"stable", r.LastStable}, {"end", r.HighWatermark}}
	if !slices.ContainsFunc(all, func(m label) bool { return m.Offset == nil }) {
		slices.SortStableFunc(all, func(a, b label) int { return cmp.Compare(*a.Offset, *b.Offset) })
	}
	return all
}

func (b *logBar) add(kind string, offsets int64) {
	if offsets > 0 {
		b.Parts = append(b.Parts, logPart{Kind: kind, Offsets: &offsets})
	}
}

func (b *logBar) layOut() {
	var total, x float64
	for _, part := range b.Parts {
		total += float64(*part.Offsets)
	}
	shared := 100 - leastShare*float64(len(b.Parts))
	for i := range b.Parts {
		part := &b.Parts[i]
		part.X, part.Width = x, leastShare+shared*float64(*part.Offsets)/total
		x += part.Width
	}
}
