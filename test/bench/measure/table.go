package measure

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Metric is a column of a Table, named with its unit.
type Metric string

// Figure is one run's value of a metric.
type Figure struct {
	Metric Metric
	Value  float64
}

// Table holds the runs of several contenders on the same work.
type Table struct {
	contenders []string
	metrics    []Metric
	runs       map[cell][]float64
}

type cell struct {
	contender string
	metric    Metric
}

// Add notes one run.
func (t *Table) Add(contender string, figures ...Figure) {
	if t.runs == nil {
		t.runs = map[cell][]float64{}
	}
	if !slices.Contains(t.contenders, contender) {
		t.contenders = append(t.contenders, contender)
	}
	for _, f := range figures {
		if !slices.Contains(t.metrics, f.Metric) {
			t.metrics = append(t.metrics, f.Metric)
		}
		at := cell{contender, f.Metric}
		t.runs[at] = append(t.runs[at], f.Value)
	}
}

func (t *Table) valuesOf(contender string, metric Metric) []float64 {
	return t.runs[cell{contender, metric}]
}

// Median is NaN for what was not measured, which meets no target.
func (t *Table) Median(contender string, metric Metric) float64 {
	return Quantile(t.valuesOf(contender, metric), 0.5)
}

// Min returns the least of a contender's runs.
func (t *Table) Min(contender string, metric Metric) float64 {
	return Quantile(t.valuesOf(contender, metric), 0)
}

// Max returns the greatest of a contender's runs.
func (t *Table) Max(contender string, metric Metric) float64 {
	return Quantile(t.valuesOf(contender, metric), 1)
}

// Ratio divides one contender's median by another's.
func (t *Table) Ratio(metric Metric, of, to string) float64 {
	return t.Median(of, metric) / t.Median(to, metric)
}

// Write prints each median, with the least and the greatest run.
func (t *Table) Write(w io.Writer) error {
	var text strings.Builder
	for _, metric := range t.metrics {
		text.WriteString("\t" + string(metric))
	}
	for _, contender := range t.contenders {
		text.WriteString("\n  " + contender)
		for _, metric := range t.metrics {
			if runs := t.valuesOf(contender, metric); len(runs) == 0 {
				text.WriteString("\t-")
			} else {
				fmt.Fprintf(&text, "\t%s (%s to %s)", Round(Quantile(runs, 0.5)), Round(slices.Min(runs)), Round(slices.Max(runs)))
			}
		}
	}
	aligned := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	if _, err := fmt.Fprintln(aligned, text.String()); err != nil {
		return err
	}
	return aligned.Flush()
}

// Quantile interpolates between the two nearest values. It is NaN if there are none.
func Quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	rank, share := math.Modf(q * float64(len(sorted)-1))
	low, high := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return low + share*(high-low)
}

// Round keeps three significant digits, and all before the point.
func Round(value float64) string {
	decimals := 0
	if size := math.Abs(value); size > 0 && size < 100 {
		decimals = 2 - int(math.Floor(math.Log10(size)))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// AtLeast words how a figure stands to a target that it should reach.
func AtLeast(what string, got, want float64) string {
	return verdict(what, got, "at least", want, got >= want)
}

// AtMost words how a figure stands to a target that it should not pass.
func AtMost(what string, got, want float64) string {
	return verdict(what, got, "at most", want, got <= want)
}

func verdict(what string, got float64, bound string, want float64, met bool) string {
	outcome := "MISSED"
	if met {
		outcome = "met"
	}
	return fmt.Sprintf("%-6s  %s: %s (target: %s %g)", outcome, what, Round(got), bound, want)
}
