package web

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

// Plots are drawn in a square of this size, which the page stretches to fit.
const plotSize = 100

// plot is the SVG paths of a line and of the area under it.
type plot struct{ Line, Area string }

// point has x and y from 0 to 1. A y of NaN is unknown, and breaks the line.
type point struct{ x, y float64 }

func draw(points []point) plot {
	var line, area strings.Builder
	for len(points) > 0 {
		end := slices.IndexFunc(points, func(p point) bool { return math.IsNaN(p.y) })
		if end < 0 {
			end = len(points)
		}
		if run := points[:end]; len(run) > 0 {
			var steps strings.Builder
			for _, p := range run {
				fmt.Fprintf(&steps, "L%.1f %.1f", plotSize*p.x, plotSize*(1-p.y))
			}
			fmt.Fprintf(&line, "M%.1f %.1f%s", plotSize*run[0].x, plotSize*(1-run[0].y), &steps)
			fmt.Fprintf(&area, "M%.1f %d%sV%dZ", plotSize*run[0].x, plotSize, &steps, plotSize)
		}
		points = points[min(end+1, len(points)):]
	}
	return plot{line.String(), area.String()}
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

// chart is one figure over time.
type chart struct {
	plot
	Title            string
	Top, Middle      string // labels of the scale
	From, To, Latest string
	Slices           []chartSlice
}

// chartSlice shows a point's value under the pointer.
type chartSlice struct {
	X, Width float64
	Text     string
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
		if p.Unread != nil && !p.UnreadExact { // a point does not say whether it is an upper bound or lacks a row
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

// chart plots the points, which must not be empty, from the first of them until now.
func (f figure) chart(points []history.Point, now time.Time) chart {
	from := points[0].At
	span := max(now.Sub(from), time.Second)
	c := chart{Title: f.title, From: relative(now, from), To: "now"}
	line, highest := make([]point, len(points)), 0.0
	for i, p := range points {
		value, shown := f.read(p)
		if line[i], c.Latest = (point{min(1, float64(p.At.Sub(from))/float64(span)), value}), shown; value > highest {
			highest = value
		}
		c.Slices = append(c.Slices, chartSlice{X: plotSize * line[i].x, Width: plotSize * (1 - line[i].x), Text: p.At.UTC().Format("Jan 2 15:04:05 UTC: ") + shown})
		if i > 0 {
			c.Slices[i-1].Width = c.Slices[i].X - c.Slices[i-1].X
		}
	}
	top, label := f.scale(highest)
	for i := range line {
		line[i].y /= top
	}
	c.plot, c.Top, c.Middle = draw(line), label(top), label(top/2)
	return c
}
