package web

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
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

func TestLabelsSitAtTheirOffsetsAndDoNotOverlap(t *testing.T) {
	for want, r := range map[string][5]int64{ // start, commit, last stable, end, lost
		"commit 49/11 start 0/45 end 100/45 stable 89/59": {0, 50, 90, 100, 0},
		"commit 0/11 start 89/45 end 100/59":              {900, 0, 1000, 1000, 900},
		"commit 100/11 start 0/45 end 3/59":               {0, 500, 10, 10, 0},
		"commit 0/11 start 0/45 end 100/45":               {7, 7, 7, 7, 0},
	} {
		var got []string
		for _, l := range newLogBar(lag.Row{LogStart: &r[0], Committed: &r[1], LastStable: &r[2], HighWatermark: &r[3], Lost: &r[4]}).Labels {
			got = append(got, fmt.Sprintf("%s %.0f/%d", l.Name, l.X, l.Y))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%v: got %q, want %q", r, got, want)
		}
	}
}

func TestChartsHaveClockTimesGapsAndEvents(t *testing.T) {
	start := time.Date(2026, 3, 1, 17, 10, 0, 0, time.UTC)
	after := func(minutes time.Duration) time.Time { return start.Add(minutes * time.Minute) }
	india, _ := visitorsZone("Asia/Kolkata")
	c := newCharts(
		[]history.Point{{At: start, Unread: new(int64(5)), UnreadExact: true}, {At: after(50)}, {At: after(100), Unread: new(int64(9))}},
		[]history.Event{{At: after(150), AsOf: new(after(149)), Kind: "jump"}}, clock{after(200), india})
	if got, want := fmt.Sprint(c.Ticks, c.Gaps, c.Marks[0].X), "[{10 23:00} {40 Mar 2} {70 01:00}] [{25 25}] 75"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if c.Stops[1].Text != "2026-03-01 23:30:00 IST · Not known" || c.Stops[3].AsOf != "2026-03-01T19:39:00.000Z" {
		t.Errorf("got %+v", c.Stops)
	}
}

func TestRanges(t *testing.T) {
	if got := ranges([]int32{0, 1, 2, 5, 7, 8}); got != "0–2, 5, 7–8" {
		t.Errorf("got %s", got)
	}
}

func TestCatchUpTellsUnknownFromNotGaining(t *testing.T) {
	for _, c := range []struct {
		verdict lag.Verdict
		in      *lag.Seconds
		want    string
	}{
		{lag.Behind, new(lag.Seconds(90)), "in ~1m30s"}, {lag.OK, new(lag.Seconds(0)), "caught up"},
		{lag.FallingBehind, nil, "no"}, {lag.PastEnd, new(lag.Seconds(0)), ""}, {lag.Unknown, nil, ""},
	} {
		if got := catchUp(&lag.Group{Verdict: c.verdict}, c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", c.verdict, got, c.want)
		}
	}
}
