package web

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// leastShare keeps a small part of a long log visible, in percent.
const leastShare = 1.5

const (
	// The baselines of labels, in pixels.
	lineAbove, firstLineBelow, lineHeight = 11, 45, 14
	// letterWidth is in percent of the narrowest picture, which is a phone's.
	letterWidth = 2.3
)

// logBar is a picture of one partition's log. Positions are in percent of its width.
type logBar struct {
	Parts []logPart
	// Commit is nil if there is none.
	Commit *float64
	Labels []logLabel
	Height int
}

// logPart is a stretch of offsets that are all lost, read, unread, and so on.
type logPart struct {
	Kind     string
	Offsets  *int64
	X, Width float64
	from     int64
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
	bar.add("lost", start-lost, start)
	bar.add("read", start, next)
	bar.add("unread", next, stable)
	bar.add("held", max(stable, next), end)
	bar.add("beyond", end, commit)
	bar.layOut()
	if r.Committed != nil {
		bar.Commit = new(bar.place(commit))
		bar.label("commit", r.Committed, *bar.Commit)
	}
	bar.label("start", r.LogStart, bar.place(start))
	if len(bar.Parts) == 0 {
		bar.label("end", r.HighWatermark, 100)
	} else {
		bar.label("end", r.HighWatermark, bar.place(end))
	}
	if stable != end {
		bar.label("stable", r.LastStable, bar.place(stable))
	}
	return bar
}

// logLabel names an offset, at its place in the picture. Labels that would overlap get different lines.
type logLabel struct {
	Name     string
	Offset   *int64
	X        float64
	Y        int
	Anchor   string
	from, to float64
}

// label puts the commit above the log, and the others on the first line below it that has room.
func (b *logBar) label(name string, offset *int64, x float64) {
	l := logLabel{Name: name, Offset: offset, X: x, Y: firstLineBelow, Anchor: "start"}
	width := letterWidth * float64(len(name)+2+len(text.Count(*offset)))
	if l.from, l.to = x, x+width; x > 50 {
		l.Anchor, l.from, l.to = "end", x-width, x
	}
	if name == "commit" {
		l.Y = lineAbove
	}
	for slices.ContainsFunc(b.Labels, func(o logLabel) bool { return o.Y == l.Y && o.from < l.to && l.from < o.to }) {
		l.Y += lineHeight
	}
	b.Labels, b.Height = append(b.Labels, l), max(b.Height, l.Y+3)
}

// place returns where an offset lies, within the part that holds it.
func (b *logBar) place(offset int64) (x float64) {
	for _, part := range b.Parts {
		if offset > part.from {
			x = part.X + part.Width*min(1, float64(offset-part.from)/float64(*part.Offsets))
		}
	}
	return x
}

func (b *logBar) add(kind string, from, to int64) {
	if to > from {
		b.Parts = append(b.Parts, logPart{Kind: kind, Offsets: new(to - from), from: from})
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

// SVG draws the picture, which holds only numbers and fixed words. As a template it took most of a page's time.
func (b *logBar) SVG() template.HTML {
	var spoken, shapes strings.Builder
	spoken.Grow(128)
	shapes.Grow(1024)
	for _, part := range b.Parts {
		what := text.Count(*part.Offsets) + " offsets " + part.Kind
		spoken.WriteString(what + ". ")
		fmt.Fprintf(&shapes, `<rect class="%s" x="%s" y="18" width="%s" height="12"><title>%s</title></rect>`, part.Kind, percent(part.X), percent(part.Width), what)
	}
	if len(b.Parts) == 0 {
		spoken.WriteString("The log is empty. ")
	}
	for _, l := range b.Labels {
		x, offset := percent(l.X), text.Count(*l.Offset)
		spoken.WriteString(l.Name + " " + offset + ". ")
		fmt.Fprintf(&shapes, `<line class="%[1]s" x1="%[2]s" x2="%[2]s" y1="15" y2="34"/><text x="%[2]s" y="%[3]d" text-anchor="%[4]s">%[1]s <tspan>%[5]s</tspan></text>`,
			l.Name, x, l.Y, l.Anchor, offset)
	}
	return template.HTML(fmt.Sprintf(`<svg class="log" height="%d" role="img" aria-label="%s"><rect class="track" y="18" width="100%%" height="12"/>%s</svg>`, b.Height, &spoken, &shapes))
}
