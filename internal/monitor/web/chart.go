package web

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

// Plots are drawn in a square of this size, which the page stretches to fit.
const plotSize = 100

// plot is the SVG paths of a line and of the area under it.
type plot struct{ Line, Area string }

// Paths hold only numbers, so they are spared the template's escaping.
func (p plot) Paths() template.HTML {
	return template.HTML(`<path class="area" d="` + p.Area + `"/><path class="line" d="` + p.Line + `"/>`)
}

// point has x and y from 0 to 1. A y of NaN is unknown, and breaks the line.
type point struct{ x, y float64 }

func draw(points []point) plot {
	var line, area, steps []byte
	for len(points) > 0 {
		end := slices.IndexFunc(points, func(p point) bool { return math.IsNaN(p.y) })
		if end < 0 {
			end = len(points)
		}
		if run := points[:end]; len(run) > 0 {
			steps = steps[:0]
			for _, p := range run {
				steps = p.appendTo(append(steps, 'L'))
			}
			line = append(run[0].appendTo(append(line, 'M')), steps...)
			area = fmt.Appendf(point{run[0].x, 0}.appendTo(append(area, 'M')), "%sV%dZ", steps, plotSize)
		}
		points = points[min(end+1, len(points)):]
	}
	return plot{string(line), string(area)}
}

func (p point) appendTo(path []byte) []byte {
	return appendTenths(append(appendTenths(path, plotSize*p.x), ' '), plotSize*(1-p.y))
}

// appendTenths is several times quicker than formatting a float, and a list has 12,000 to write.
func appendTenths(path []byte, coordinate float64) []byte {
	tenths := int64(math.Round(10 * max(coordinate, 0)))
	return append(strconv.AppendInt(path, tenths/10, 10), '.', byte('0'+tenths%10))
}

// sparkline plots time lags. Its scale is at least a minute, so that a healthy group's jitter stays flat.
func sparkline(seconds []float32) plot {
	top := 60.0
	for _, value := range seconds {
		if float64(value) > top {
			top = float64(value)
		}
	}
	points := make([]point, len(seconds))
	for i, value := range seconds {
		points[i] = point{float64(i) / float64(max(len(seconds)-1, 1)), float64(value) / top}
	}
	return draw(points)
}

// charts are a group's figures over one stretch of time. Positions are in percent of their width.
type charts struct {
	Each  []chart
	Ticks []tick
	Gaps  []gap
	Marks []mark
	Stops []stop
}

// chart is one figure over time.
type chart struct {
	plot
	Title       string
	Top, Middle string // labels of the scale
}

type tick struct {
	X     float64
	Label string
}

// gap is a time of which nothing is known.
type gap struct{ X, Width float64 }

// mark is an event.
type mark struct {
	X          float64
	Kind, Text string
}

// stop is a sample or an event, on which the crosshair can rest. The page's script reads it.
type stop struct {
	X    float64 `json:"x"`
	Text string  `json:"text"`
	// AsOf is the time to which the group would be put back: for an event, that just before it.
	AsOf string `json:"asOf"`
	At   int64  `json:"at"`
	// Event draws the pointer to it.
	Event bool `json:"event,omitempty"`
}

// figure is how a chart reads and labels its values.
type figure struct {
	title string
	// read returns a point's value, NaN if it is unknown, and its text.
	read  func(history.Point) (float64, string)
	scale func(highest float64) (top float64, label func(float64) string)
}

var figures = []figure{{
	title: "Time lag",
	read: func(p history.Point) (float64, string) {
		return orNaN(p.TimeLag), present.Page.TimeLag(p.TimeLag, p.TimeLagExact)
	},
	scale: func(highest float64) (float64, func(float64) string) {
		unit := 1.0
		for _, larger := range []float64{60, 3600, 86400} {
			if highest > larger {
				unit = larger
			}
		}
		return roundUp(highest/unit) * unit, func(seconds float64) string { return text.Duration(time.Duration(seconds) * time.Second) }
	},
}, {
	title: "Unread records",
	read: func(p history.Point) (float64, string) {
		if p.Unread != nil && !p.UnreadExact { // an upper bound, or a partial sum that the first release stored
			return orNaN(p.Unread), "~" + present.Page.Count(p.Unread)
		}
		return orNaN(p.Unread), present.Page.Count(p.Unread)
	},
	scale: func(highest float64) (float64, func(float64) string) {
		return roundUp(highest), func(n float64) string { return text.Count(int64(n)) }
	},
}}

func orNaN[N ~int64 | ~float64](n *N) float64 {
	if n == nil {
		return math.NaN()
	}
	return float64(*n)
}

// roundUp returns a round number of at least n. It is even, so that the scale's middle label is whole.
func roundUp(n float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(max(n, 1))))
	return 2 * power * max(1, math.Ceil(n/power/2))
}

// axis maps times to positions.
type axis struct {
	from time.Time
	span time.Duration
}

func (a axis) x(t time.Time) float64 {
	return plotSize * min(1, max(0, float64(t.Sub(a.from))/float64(a.span)))
}

// newCharts plots the points, which must not be empty, from the first of them until now.
func newCharts(points []history.Point, events []history.Event, c clock) *charts {
	a := axis{points[0].At, max(c.Now.Sub(points[0].At), time.Second)}
	all := &charts{Ticks: a.ticks(c.Zone)}
	for _, f := range figures {
		all.Each = append(all.Each, f.chart(points, a))
	}
	for i, p := range points {
		var values []string
		for _, f := range figures {
			_, shown := f.read(p)
			values = append(values, f.title+" "+shown)
		}
		if !hasFigures(p) {
			until := c.Now
			if i+1 < len(points) {
				until = points[i+1].At
			}
			values, all.Gaps = []string{"Not known"}, append(all.Gaps, gap{a.x(p.At), a.x(until) - a.x(p.At)})
		}
		all.Stops = append(all.Stops, stop{X: a.x(p.At), At: p.At.UnixMilli(), AsOf: timeline.Stamp(p.At), Text: c.Stamp(p.At) + " · " + strings.Join(values, " · ")})
	}
	for _, e := range events {
		if !e.At.Before(a.from) {
			words := c.Stamp(e.At) + " · " + text.Safe(e.Text)
			all.Marks = append(all.Marks, mark{a.x(e.At), string(e.Kind), words})
			// A millisecond sets it apart from the sample that found it.
			all.Stops = append(all.Stops, stop{X: a.x(e.At), At: e.At.UnixMilli() + 1, AsOf: timeline.Stamp(*cmp.Or(e.AsOf, &e.At)), Text: words, Event: true})
		}
	}
	slices.SortStableFunc(all.Stops, func(a, b stop) int { return cmp.Compare(a.At, b.At) })
	return all
}

// StopsJSON is for an attribute.
func (c *charts) StopsJSON() string { return string(encode(c.Stops)) }

func hasFigures(p history.Point) bool { return p.Unread != nil || p.TimeLag != nil }

func (f figure) chart(points []history.Point, a axis) chart {
	line, highest := make([]point, len(points)), 0.0
	for i, p := range points {
		value, _ := f.read(p)
		if line[i] = (point{a.x(p.At) / plotSize, value}); value > highest {
			highest = value
		}
	}
	top, label := f.scale(highest)
	for i := range line {
		line[i].y /= top
	}
	return chart{draw(line), f.title, label(top), label(top / 2)}
}

// tickSteps are in seconds.
var tickSteps = []int{1, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 2 * 3600, 6 * 3600, 12 * 3600, 86400, 2 * 86400, 7 * 86400}

const mostTicks = 4

// ticks fall on round times of the zone's clocks.
func (a axis) ticks(zone *time.Location) (ticks []tick) {
	i, _ := slices.BinarySearch(tickSteps, int(a.span.Seconds())/mostTicks+1)
	step := tickSteps[min(i, len(tickSteps)-1)]
	from := a.from.In(zone)
	year, month, day := from.Date()
	for second := (from.Hour()*3600 + from.Minute()*60 + from.Second()) / step * step; ; second += step {
		t, layout := time.Date(year, month, day, 0, 0, second, 0, zone), "15:04"
		if step < 60 {
			layout = time.TimeOnly
		} else if second%86400 == 0 {
			layout = "Jan 2"
		}
		if t.Sub(from) > a.span {
			return ticks
		}
		if x := a.x(t); x > 0 && x < 95 { // or its label would stick out
			ticks = append(ticks, tick{x, t.Format(layout)})
		}
	}
}
