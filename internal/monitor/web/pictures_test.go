package web

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/present"
)

func TestLogBarShowsEachPartOfTheLog(t *testing.T) {
	offset := func(n int64) *int64 {
		if n < 0 {
			return nil
		}
		return &n
	}
	for want, r := range map[string][5]int64{ // start, commit, last stable, end, lost
		"read 50, unread 30, held 20; commit at 49": {0, 50, 80, 100, 0},
		"lost 500, unread 400; commit at 0":         {600, 100, 1000, 1000, 500},
		"read 10, beyond 490; commit at 100":        {0, 500, 10, 10, 0},
		"read 90, held 10; commit at 89":            {0, 90, 80, 100, 0},
		"unread 7":                                  {3, -1, 10, 10, -1},
		"read 1,000,000, unread 1; commit at 98":    {0, 1_000_000, 1_000_001, 1_000_001, 0},
	} {
		bar := newLogBar(lag.Row{LogStart: offset(r[0]), Committed: offset(r[1]), LastStable: offset(r[2]), HighWatermark: offset(r[3]), Lost: offset(r[4])})
		var parts []string
		for _, part := range bar.Parts {
			parts = append(parts, part.Kind+" "+present.Page.Count(part.Offsets))
		}
		got := strings.Join(parts, ", ")
		if bar.Commit != nil {
			got += fmt.Sprintf("; commit at %.0f", *bar.Commit)
		}
		if got != want {
			t.Errorf("%v: got %q, want %q", r, got, want)
		}
	}
	if newLogBar(lag.Row{Committed: offset(5)}) != nil {
		t.Error("a log that could not be read has a picture")
	}
}

func TestAnUnknownValueBreaksTheLine(t *testing.T) {
	nan := float32(math.NaN())
	if got, want := sparkline([]float32{0, 120, nan, nan, 60}).Line, "M0.0 100.0L0.0 100.0L25.0 0.0M100.0 50.0L100.0 50.0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := sparkline([]float32{nan}); got != (plot{}) {
		t.Errorf("nothing is known, and the plot is %v", got)
	}
}

func TestRanges(t *testing.T) {
	if got := ranges([]int32{0, 1, 2, 5, 7, 8}); got != "0–2, 5, 7–8" {
		t.Errorf("got %s", got)
	}
}
