package lag_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

const day = 24 * time.Hour

var now = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// group stands at offset 100 of 1,000, with a record a second old to read next.
func group(changes ...func(*lag.GroupState, *lag.Position)) lag.GroupState {
	g := lag.GroupState{Name: "g", Type: "classic", State: "Empty", ProtocolType: "consumer", ReadAt: now}
	g.Positions = []lag.Position{{
		Log:       &lag.Log{Topic: "t", LastStable: 1000, HighWatermark: 1000, Retention: 8 * day},
		Committed: 100,
		Backlog:   &lag.Backlog{Count: 900, CountExact: true, Oldest: lag.TimestampOf(now.Add(-time.Second)), OldestExact: true},
	}}
	for _, change := range changes {
		change(&g, &g.Positions[0])
	}
	return g
}

type change = func(*lag.GroupState, *lag.Position)

func waited(d time.Duration) change {
	return func(_ *lag.GroupState, p *lag.Position) { p.Backlog.Oldest = lag.TimestampOf(now.Add(-d)) }
}

func committed(offset int64) change {
	return func(_ *lag.GroupState, p *lag.Position) { p.Committed = offset }
}

func backlog(b lag.Backlog) change {
	return func(_ *lag.GroupState, p *lag.Position) { p.Backlog = new(b) }
}

func log(edit func(*lag.Log)) change {
	return func(_ *lag.GroupState, p *lag.Position) { edit(p.Log) }
}

func openFor(d time.Duration) change {
	return log(func(l *lag.Log) { l.LastStable, l.HeldSince = 100, now.Add(-d) })
}

func owned(g *lag.GroupState, p *lag.Position) {
	g.State, g.Members = "Stable", []lag.Member{{ID: "m", ClientID: "app", Host: "/10.0.0.7", Topics: []string{"t"}}}
	p.Owner = &g.Members[0]
}

// was is the group of a reading ten seconds ago.
func was(commit, end int64) *lag.GroupState {
	return new(group(committed(commit), log(func(l *lag.Log) { l.HighWatermark = end }), readAt(-10*time.Second)))
}

func readAt(d time.Duration) change {
	return func(g *lag.GroupState, _ *lag.Position) { g.ReadAt = now.Add(d) }
}

func newJudge() *lag.Judge {
	return &lag.Judge{Rules: lag.Rules{MaxTimeLag: time.Minute, Window: 10 * time.Second}}
}

func evaluate(before *lag.GroupState, groups ...lag.GroupState) lag.Report {
	judge := newJudge()
	if before != nil {
		judge.Evaluate(&lag.Reading{Groups: []lag.GroupState{*before}})
	}
	return judge.Evaluate(&lag.Reading{Groups: groups})
}

func figures(g lag.Group) string {
	doc, _ := json.Marshal([]any{g.Lag, g.Unread, g.Lost, g.TimeLag})
	return fmt.Sprintf("%s %s", g.Verdict, doc)
}

func TestFiguresAndVerdicts(t *testing.T) {
	late, refused := waited(time.Hour), errors.New("refused")
	forbidden := backlog(lag.Backlog{Count: 900, Obstacle: lag.ReadRefused, Err: refused})
	onOldTopic := was(100, 1000)
	onOldTopic.Positions[0].Log.TopicID[0] = 1
	trimmed := log(func(l *lag.Log) { l.Start = 600 })
	left := backlog(lag.Backlog{Count: 400, CountExact: true, Oldest: lag.TimestampOf(now)})
	for _, c := range []struct {
		name    string
		group   lag.GroupState
		history *lag.GroupState
		want    string // verdict [lag, unread, lost, time lag]
		reason  string
	}{
		{"keeping up", group(), nil, "ok [900,900,0,1]", "older than 1s"},
		{"at the limit", group(waited(time.Minute)), nil, "ok [900,900,0,60]", ""},
		{"caught up and idle", group(committed(1000), late, owned), was(1000, 1000), "ok [0,0,0,0]", "Nothing is unread"},
		{"only markers left", group(backlog(lag.Backlog{CountExact: true})), nil, "ok [900,0,0,0]", ""},
		{"from a clock that is a little ahead", group(waited(-time.Second)), nil, "ok [900,900,0,0]", ""},
		{"from the future", group(waited(-time.Hour)), nil, "unknown [900,900,0,0]", "dated in the future"},
		{"overtaken", group(trimmed, left), nil, "data_lost [900,400,500,0]", "500 offsets went unread"},
		{"overtaken by compaction", group(trimmed, left, log(func(l *lag.Log) { l.CompactOnly = true })), nil, "ok [900,400,0,0]", ""},
		{"a quarter left", group(waited(6 * day)), nil, "stopped [900,900,0,518400]", ""},
		{"less than a quarter left", group(waited(7 * day)), nil, "at_risk [900,900,0,604800]", "in 1d"},
		{"overdue", group(waited(9 * day)), nil, "at_risk [900,900,0,777600]", "at any moment"},
		{"kept for ever", group(waited(9*day), log(func(l *lag.Log) { l.Retention = 0 })), nil, "stopped [900,900,0,777600]", ""},
		{"past the end", group(committed(1490)), nil, "past_end [-490,0,0,0]", "ends at 1000"},
		{"stuck", group(late, owned), new(group(owned, readAt(-10*time.Second))), "stuck [900,900,0,3600]", "app at 10.0.0.7, left the commit at 100 for the 10s"},
		{"stopped", group(late), was(100, 900), "stopped [900,900,0,3600]", "no members"},
		{"owned, with no window", group(late, owned), nil, "behind [900,900,0,3600]", "not watched"},
		{"gaining", group(late, owned), was(50, 990), "behind [900,900,0,3600]", "shrank by 40"},
		{"losing", group(late, owned), was(90, 900), "falling_behind [900,900,0,3600]", "grew by 90"},
		{"moving without joining", group(late), was(50, 1000), "behind [900,900,0,3600]", ""},
		{"first commit in the window", group(late, owned), was(lag.NoCommit, 10), "behind [900,900,0,3600]", ""},
		{"owner not known", group(late, func(g *lag.GroupState, _ *lag.Position) { g.MembersErr = refused }), was(100, 1000), "behind [900,900,0,3600]", "not known"},
		{"old transaction", group(openFor(time.Hour)), nil, "blocked [900,0,0,0]", "900 offsets for 1h"},
		{"young transaction", group(openFor(time.Second)), nil, "ok [900,0,0,0]", ""},
		{"read through a transaction", group(openFor(time.Hour), committed(1000)), nil, "ok [0,0,0,0]", ""},
		{"transaction of unknown age", group(log(func(l *lag.Log) { l.LastStable, l.HeldErr = 100, refused })), nil, "unknown [900,0,0,0]", "refused"},
		{"no commit", group(committed(lag.NoCommit), late), nil, "uncommitted [null,900,0,null]", "no commit on t:0"},
		{"no commit, trimmed", group(committed(lag.NoCommit), trimmed, left), nil, "uncommitted [null,400,null,null]", ""},
		{"no commit, no records", group(committed(lag.NoCommit), backlog(lag.Backlog{CountExact: true})), nil, "ok [null,0,0,null]", ""},
		{"records unreadable", group(backlog(lag.Backlog{Obstacle: lag.ReadFailed, Err: refused})), nil, "unknown [900,null,0,null]", "refused"},
		{"records forbidden", group(forbidden), nil, "unknown [900,null,0,null]", "refused"},
		{"records forbidden, but dated", group(forbidden, waited(time.Second)), nil, "ok [900,null,0,1]", "older than about 1s"},
		{"records forbidden, and late", group(forbidden, late), nil, "stopped [900,null,0,3600]", "the oldest unread record has waited about 1h"},
		{"three quarters of retention.bytes", group(log(func(l *lag.Log) { l.Capacity = 1200 })), nil, "ok [900,900,0,1]", ""},
		{"most of retention.bytes", group(log(func(l *lag.Log) { l.Capacity = 1000 })), nil, "at_risk [900,900,0,1]", "about 90% of retention.bytes, so by estimate retention may delete unread records if more is produced"},
		{"most of retention.bytes, and filling", group(log(func(l *lag.Log) { l.Capacity = 1000 })), was(100, 990), "at_risk [900,900,0,1]", "in 1m40s"},
		{"on a topic that was created again", group(late, owned, log(func(l *lag.Log) { l.TopicID[0] = 2 })), onOldTopic, "behind [900,900,0,3600]", "not yet had time"},
		{"no timestamp", group(backlog(lag.Backlog{Count: 900, Obstacle: lag.NoTimestamp, Err: refused})), nil, "unknown [900,900,0,null]", "refused"},
		{"log unreadable", group(log(func(l *lag.Log) { l.Err = refused })), nil, "unknown [null,null,null,null]", "refused"},
		{"commits unreadable", lag.GroupState{CommitsErr: refused}, nil, "unknown [null,null,null,null]", "refused"},
		{"not a consumer", lag.GroupState{ProtocolType: "connect"}, nil, "ok [null,null,null,null]", "connect group"},
	} {
		got := evaluate(c.history, c.group).Groups[0]
		if figures(got) != c.want || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: got %s, %q; want %s, %q", c.name, figures(got), got.Reason, c.want, c.reason)
		}
	}
}

func TestAGroupSumsItsKnownRows(t *testing.T) {
	g := group(waited(time.Hour))
	for _, other := range []lag.GroupState{
		group(waited(2 * time.Hour)), group(committed(lag.NoCommit)), group(log(func(l *lag.Log) { l.Err = errors.New("down") })),
	} {
		other.Positions[0].Log.Partition = int32(len(g.Positions))
		g.Positions = append(g.Positions, other.Positions[0])
	}
	got := evaluate(nil, g).Groups[0]
	const reason = "On t:1 the oldest of 900 unread records has waited 2h, and the group has no members; " +
		"likewise on 1 more partition; 1 partition could not be judged."
	if figures(got) != "stopped [1800,2700,0,7200]" || got.Reason != reason || got.UnreadExact || got.TimeLagExact {
		t.Errorf("got %s, %+v", figures(got), got)
	}
}

func TestAbsurdOffsetsAndTimesStillMakeAReport(t *testing.T) {
	g := group(committed(math.MaxInt64))
	g.Positions = append(g.Positions, g.Positions[0], group(func(_ *lag.GroupState, p *lag.Position) {
		p.Backlog.Oldest = lag.TimestampOf(time.UnixMilli(now.UnixMicro()))
	}).Positions[0])
	report := evaluate(nil, g)
	if _, err := json.Marshal(report); err != nil || *report.Groups[0].Lag >= 0 {
		t.Errorf("lag %d, %v", *report.Groups[0].Lag, err)
	}
}

func TestTimeRanksAboveCount(t *testing.T) {
	named := func(name string, unread int64, age time.Duration) lag.GroupState {
		return group(backlog(lag.Backlog{Count: unread, Oldest: lag.TimestampOf(now.Add(-age))}), func(g *lag.GroupState, _ *lag.Position) { g.Name = name })
	}
	report := evaluate(nil, named("d", 15_000, 45*time.Second), named("b", 9000, time.Hour), named("c", 5, 50*time.Second), named("a", 1080, 6*time.Hour))
	older, sooner := named("B", 1, 7*day), named("A", 1, 50*time.Minute)
	sooner.Positions[0].Log.Retention = time.Hour
	report.Groups = append(report.Groups, evaluate(nil, older, sooner).Groups...)
	for i := range report.Groups {
		report.Groups[i].Rows = nil // as the monitor keeps them
	}
	report.SortWorstFirst()
	order := ""
	for _, g := range report.Groups {
		order += g.Name
	}
	if order != "ABabcd" {
		t.Errorf("the order is %s", order)
	}
}

func TestExpiryFollowsTheCoordinatorsRules(t *testing.T) {
	state := func(kind, protocol, state string, members ...lag.Member) change {
		return func(g *lag.GroupState, _ *lag.Position) {
			g.Type, g.ProtocolType, g.State, g.Members = kind, protocol, state, members
		}
	}
	stored := func(g *lag.GroupState, p *lag.Position) {
		g.OffsetRetention, g.Emptied, p.Stored = 7*day, &cluster.Emptied{At: now.Add(-day)}, &cluster.StoredCommit{At: now.Add(-6 * day)}
	}
	const fromEmptying, fromCommit, never = 6 * day, day, 0
	reader, other := lag.Member{Topics: []string{"t"}}, lag.Member{Topics: []string{"u"}, Pattern: "t.+"}
	for name, c := range map[string]struct {
		change change
		left   time.Duration
	}{
		"classic, empty":           {state("classic", "consumer", "Empty"), fromEmptying},
		"classic, subscribed":      {state("classic", "consumer", "Stable", other, reader), never},
		"classic, unsubscribed":    {state("classic", "consumer", "Stable", other), fromCommit},
		"classic, rebalancing":     {state("classic", "consumer", "PreparingRebalance", other), never},
		"classic, undecodable":     {state("classic", "consumer", "Stable", lag.Member{Opaque: true}), never},
		"never joined":             {state("classic", "", "Empty"), fromCommit},
		"KIP-848, just emptied":    {state("consumer", "consumer", "Empty"), fromCommit},
		"KIP-848, subscribed":      {state("consumer", "consumer", "Reconciling", reader), never},
		"KIP-848, by pattern":      {state("consumer", "consumer", "Stable", lag.Member{Pattern: "x|t"}), never},
		"KIP-848, unsubscribed":    {state("consumer", "consumer", "Reconciling", other), fromCommit},
		"emptying was not read":    {func(g *lag.GroupState, _ *lag.Position) { g.Emptied = nil }, never},
		"emptying has no time":     {func(g *lag.GroupState, _ *lag.Position) { g.Emptied = &cluster.Emptied{} }, fromCommit},
		"retention is not known":   {func(g *lag.GroupState, _ *lag.Position) { g.OffsetRetention = 0 }, never},
		"the client chose its own": {func(_ *lag.GroupState, p *lag.Position) { p.Stored.ExpiresAt = now.Add(30 * day) }, 30 * day},
	} {
		got := evaluate(nil, group(stored, c.change)).Groups[0]
		var left time.Duration
		if got.OffsetsExpireAt != nil {
			left = got.OffsetsExpireAt.Sub(now)
		}
		if left != c.left || (got.Verdict == lag.Expiring) != (c.left == fromCommit) {
			t.Errorf("%s: %s with %s left, want %s left", name, got.Verdict, left, c.left)
		}
	}
}

func TestWhatWasNotJudgedIsUnknown(t *testing.T) {
	if g := (lag.Group{}); g.Verdict != lag.Unknown || g.Verdict.Severity() != lag.Uncertain {
		t.Errorf("got %s", g.Verdict)
	}
}

func storedAgo(d time.Duration) change {
	return func(_ *lag.GroupState, p *lag.Position) { p.Stored = &cluster.StoredCommit{At: now.Add(-d)} }
}
