package timeline_test

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

var ten = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

func second(n float64) time.Time { return ten.Add(time.Duration(n * float64(time.Second))) }

func seconds(t time.Time) string { return fmt.Sprint(t.Sub(ten).Seconds()) }

// records reads a history such as "1 t:0=5; 2..4 t:0=7; 5 t:0=-; 6 members=a,b". Each starts
// with its time in seconds, or the span in which it came about. A commit ending in e has an epoch.
func records(t *testing.T, history string) (all []*timeline.Record) {
	t.Helper()
	for entry := range strings.SplitSeq(history, ";") {
		words := strings.Fields(entry)
		number := func(s string) float64 {
			n, err := strconv.ParseFloat(s, 64)
			if err != nil {
				t.Fatal(err)
			}
			return n
		}
		from, until, _ := strings.Cut(words[0], "..")
		since, at := number(from), number(cmp.Or(until, from))
		for _, word := range words[1:] {
			r := &timeline.Record{Group: "g", At: second(at), Since: second(since)}
			name, value, _ := strings.Cut(word, "=")
			p, isPartition := cluster.ParsePartition(name)
			r.Commit = cluster.Commit{Partition: p, LeaderEpoch: -1}
			switch {
			case !isPartition:
				r.Fact, r.Classic, r.Commit = timeline.Settled, true, cluster.Commit{}
				for _, id := range strings.FieldsFunc(value, func(c rune) bool { return c == ',' }) {
					r.Members = append(r.Members, timeline.Member{ID: id, ClientID: id, Host: "/h"})
				}
			case value == "-":
				r.Fact = timeline.Removed
			default:
				r.Fact = timeline.Committed
				r.Commit.Offset = int64(number(strings.TrimSuffix(value, "e")))
				if strings.HasSuffix(value, "e") {
					r.Commit.LeaderEpoch = 0
				}
			}
			all = append(all, r)
		}
	}
	return all
}

func TestPosition(t *testing.T) {
	whole := timeline.Coverage{Until: second(100)}
	sampled := timeline.Coverage{From: second(1), Until: second(100), Gaps: []timeline.Span{{From: second(20), Until: second(40)}}}
	cleaned := timeline.Coverage{From: second(50), Until: second(100), Compacted: true, Listed: second(10)}
	for name, c := range map[string]struct {
		coverage timeline.Coverage
		history  string
		at       float64
		want     string
	}{
		"the last commit by then":           {whole, "1 t:0=5; 2 t:0=7 t:1=3; 4 t:0=9", 3, "t:0=7@2 t:1=3@2"},
		"a commit at the very time":         {whole, "1 t:0=5; 2 t:0=7", 2, "t:0=7@2"},
		"only the partitions it had":        {whole, "1 t:0=5 t:2=1; 2 t:2=-; 4 t:1=9", 3, "t:0=5@1"},
		"before a deletion":                 {whole, "1 t:0=5; 4 t:0=-", 3, "t:0=5@1"},
		"between two samples":               {sampled, "1 t:0=5; 2..6 t:0=9", 3, "t:0=5@1?"},
		"at the earlier sample":             {sampled, "1 t:0=5; 2..6 t:0=1", 2, "t:0=5@1"},
		"a rewind between two samples":      {sampled, "1 t:0=5; 2..6 t:0=1", 3, "between 2 and 6"},
		"a first commit between samples":    {sampled, "1 t:0=5; 2..6 t:1=1", 3, "between 2 and 6"},
		"a gap with no change seen":         {sampled, "1 t:0=5", 30, "t:0=5@1?"},
		"a rewind in a gap":                 {sampled, "1 t:0=5; 40 t:0=1", 30, "between 20 and 40"},
		"after a gap":                       {sampled, "1 t:0=5", 41, "t:0=5@1"},
		"after the last sample":             {sampled, "1 t:0=5", 101, "t:0=5@1?"},
		"before the first sample":           {sampled, "1 t:0=5", 0, "from 1"},
		"a clock that was set back":         {whole, "1 t:0=5; 9 t:1=1; 2..9 t:0=7; 3..9 t:0=4", 5, "between 2 and 9"},
		"survivors of compaction":           {cleaned, "1 t:0=5; 12 t:1=3; 50 t:0=9", 20, "t:0=5@1 t:1=3@12"},
		"a commit that was cleaned away":    {cleaned, "1 t:0=5; 30 t:1=3; 50 t:0=9", 20, "from 30"},
		"only its tombstone is left":        {cleaned, "1 t:0=5; 30 t:1=-", 20, "from 30"},
		"a partition may have left no sign": {cleaned, "1 t:0=5", 5, "from 10"},
		"a first commit in the whole part":  {cleaned, "1 t:0=5; 70 t:1=3", 60, "t:0=5@1"},
	} {
		t.Run(name, func(t *testing.T) {
			p := timeline.NewPosition("g", second(c.at))
			for _, r := range records(t, c.history) {
				p.Add(r)
			}
			p.Coverage = c.coverage
			if got := describe(p.All()); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func describe(held []timeline.Held, err error) string {
	if e, ok := errors.AsType[*timeline.Unreachable](err); ok {
		return "from " + seconds(e.Earliest)
	}
	if e, ok := errors.AsType[*timeline.Ambiguous](err); ok {
		return "between " + seconds(e.Between.From) + " and " + seconds(e.Between.Until)
	}
	var words []string
	for _, h := range held {
		word := fmt.Sprintf("%s=%d@%s", h.Partition, h.Offset, seconds(h.At))
		if !h.Certain {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestCadence(t *testing.T) {
	var c timeline.Cadence
	if usual, measured := c.Interval(); usual != 0 || measured != 0 {
		t.Errorf("with no commit, the interval is %v of %d", usual, measured)
	}
	// Two members commit in turn, each every five minutes, and one pauses once.
	history := "0 members=a,b; 0 t:0=1 t:1=1; 100 t:2=1; 300 t:0=2 t:1=2; 400 t:2=2; 600 t:0=3 t:1=3; 650 members=a,c; 1300 t:2=3"
	for _, r := range records(t, history) {
		c.Add(r)
	}
	if usual, measured := c.Interval(); usual != 5*time.Minute || measured != 4 {
		t.Errorf("the interval is %v of %d", usual, measured)
	}
}

// facts has logs that end at 1,000, an hour's retention, and a topic that is gone.
var facts = timeline.Facts{
	OffsetRetention: func() time.Duration { return time.Hour },
	TopicGone:       func(topic string, _ [16]byte) bool { return topic == "gone" },
	Ends: func(partitions []cluster.Partition, _ time.Time) map[cluster.Partition]int64 {
		ends := map[cluster.Partition]int64{}
		for _, p := range partitions {
			if p.Topic != "unread" {
				ends[p] = 1000
			}
		}
		return ends
	},
}

func TestEvents(t *testing.T) {
	for name, c := range map[string]struct{ history, want string }{
		"a reset both ways":          {"1 t:0=5 t:1=5 t:2=5; 9 t:0=2; 9.1 t:1=8 t:2=6", "9.1 jump t:1 5-8 t:2 5-6 <9.099; 9 rewind t:0 5-2 <8.999"},
		"two resets in a row":        {"1 t:0=5; 9 t:0=2; 9.1 t:0=1", "9.1 rewind t:0 2-1 <9.099; 9 rewind t:0 5-2 <8.999"},
		"a member reads":             {"1 members=a; 2 t:0=5; 3 t:0=900", "1 rebalance"},
		"a member seeks back":        {"1 members=a; 2 t:0=5; 3 t:0=1", "3 rewind t:0 5-1 <2.999; 1 rebalance"},
		"a jump after it left":       {"1 members=a; 2 t:0=5e; 3 members=; 9 t:0=7e", "9 jump t:0 5-7 <8.999; 3 rebalance t:0 5-1000; 1 rebalance"},
		"a reader with epochs":       {"1 t:0=5e; 2 t:0=6e", ""},
		"a reader without joining":   {"0 t:0=1; 300 t:0=2; 600 t:0=3; 900 t:0=4; 1200 t:0=5; 1500 t:0=6", ""},
		"a jump after that reader":   {"0 t:0=1; 5 t:0=2; 10 t:0=3; 15 t:0=4; 20 t:0=5; 200 t:0=900", "200 jump t:0 5-900 <199.999"},
		"a deletion":                 {"1 t:0=5 u:0=7; 9 t:0=- u:0=-", "9 deleted t:0 5-1000 u:0 7-1000 <8.999"},
		"an expiry":                  {"1 t:0=200; 3700 t:0=-", "3700 expired t:0 200-1000 <3699.999"},
		"deleted soon after leaving": {"1 members=a; 2 t:0=1000; 3600 members=; 3700 t:0=-", "3700 deleted t:0 1000-1000 <3699.999; 3600 rebalance; 1 rebalance"},
		"a reset buys no more time":  {"0 members=; 3000 t:0=5; 3700 t:0=-", "3700 expired t:0 5-1000 <3699.999"},
		"a topic's deletion":         {"1 gone:0=5; 9 gone:0=-; 20 gone:0=1", "9 deleted gone:0 5-5"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, e := range find(t, c.history) {
				line := seconds(e.Time) + " " + string(e.Kind)
				for _, r := range e.Partitions {
					line += fmt.Sprintf(" %s %d-%d", r.Name(), r.From, r.To)
				}
				if e.AsOf != nil {
					line += fmt.Sprintf(" <%.3f", e.AsOf.Sub(ten).Seconds())
				}
				got = append(got, line)
			}
			if strings.Join(got, "; ") != c.want {
				t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), c.want)
			}
		})
	}
}

func find(t *testing.T, history string) []timeline.Event {
	var finder timeline.EventFinder
	for _, r := range records(t, history) {
		finder.Add(r)
	}
	events, _ := finder.Events(facts)
	return events
}

func TestAFigureIsGivenOnlyIfItIsKnown(t *testing.T) {
	for history, want := range map[string]string{
		"1 members=a,b; 2 t:0=950; 3 members=a":      "It rebalanced from 2 to 1 member. Left: b on h. At most 50 records may be read again.",
		"1 members=a,b; 2 unread:0=950; 3 members=a": "It rebalanced from 2 to 1 member. Left: b on h.",
		"1 members=a; 3 members=b":                   "It rebalanced, and still has 1 member. Joined: b on h. Left: a on h.",
		"1 t:0=200; 3700 t:0=-":                      "Its commits on t expired, with a backlog of 800 offsets.",
		"1 unread:0=200; 3700 unread:0=-":            "Its commits on unread expired.",
	} {
		if got := find(t, history)[0].Summary; got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", history, got, want)
		}
	}
}

func TestOnlyTheNewestEventsAreKept(t *testing.T) {
	finder := timeline.EventFinder{Since: second(100)}
	for n := range 5000 {
		finder.Add(records(t, fmt.Sprintf("%d t:0=%d", n, 5000-n))[0])
	}
	events, leftOut := finder.Events(facts)
	if len(events) != timeline.MostEvents || leftOut != 4900-timeline.MostEvents || !events[0].Time.Equal(second(4999)) {
		t.Errorf("%d events from %v, and %d left out", len(events), events[0].Time, leftOut)
	}
}
