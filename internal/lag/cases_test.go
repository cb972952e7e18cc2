package lag_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/lagtest"
	"example.com/tidemark/internal/present"
)

// watcher judges a model every ten seconds.
type watcher struct {
	*testing.T
	*lagtest.Model
	judge *lag.Judge
	// edit, if set, changes each reading before it is judged.
	edit func(*lag.GroupState)
	last lag.Group
}

func watch(t *testing.T, partitions, members int, commitEvery time.Duration) *watcher {
	return &watcher{T: t, Model: lagtest.New(1, partitions, members, 10, commitEvery), judge: newJudge()}
}

func (w *watcher) read() *lag.Reading {
	r := w.Read()
	if w.edit != nil {
		w.edit(&r.Groups[0])
	}
	return r
}

// unwatched lets time pass with no judge looking.
func (w *watcher) unwatched(d time.Duration) {
	for end := w.Clock + d; w.Clock < end; {
		w.Step(10 * time.Second)
	}
}

// run returns the verdicts in turn, with no repeats.
func (w *watcher) run(d time.Duration) string {
	var verdicts []string
	for end := w.Clock + d; w.Clock < end; {
		w.Step(10 * time.Second)
		w.last = w.judge.Evaluate(w.read()).Groups[0]
		verdicts = append(verdicts, w.last.Verdict.String())
	}
	return strings.Join(slices.Compact(verdicts), " ")
}

// status judges as the command does: once, and again after a window if that may matter.
func (w *watcher) status(withHistory func(*lag.Reading) *lag.Reading) string {
	judge, r := &lag.Judge{Rules: w.judge.Rules}, w.read()
	if withHistory != nil {
		r = withHistory(r)
	}
	report := judge.Evaluate(r)
	if late, window := report.ToWatch(); len(late) > 0 {
		w.Step(window)
		report.Update(judge.EvaluateAfterWindow(w.read()))
	}
	w.last = report.Groups[0]
	return w.last.Verdict.String()
}

func (w *watcher) want(got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("got %q, want %q: %s", got, want, w.last.Reason)
	}
}

// says checks the cause, the reason and the advice. A part that starts with ! must be absent.
func (w *watcher) says(parts ...string) {
	w.Helper()
	all := w.last.Cause.String() + ": " + w.last.Reason
	for _, step := range present.Advise(&w.last, present.Target{}) {
		all += "\n" + step.Why + ": " + step.Command + step.Entry
	}
	for _, part := range parts {
		if absent, must := strings.CutPrefix(part, "!"); strings.Contains(all, absent) == must {
			w.Errorf("want %q in:\n%s", part, all)
		}
	}
}

func (w *watcher) stop() {
	for i := range w.Members {
		w.Members[i].Away = true
	}
}

func TestACheckpointingJobIsOKUntilItMissesTwo(t *testing.T) {
	w := watch(t, 2, 1, 5*time.Minute)
	w.Standalone = true
	history := w.Record()
	w.run(11 * time.Minute)
	w.want(w.run(34*time.Minute), "ok")
	if c := w.last.CommitInterval; c == nil || *c != 300 || w.last.LastCommitAt == nil {
		t.Errorf("its interval is %v", c)
	}
	w.EventAge = 10 * time.Minute
	w.want(w.status(history), "ok")
	w.SkipCommit(0)
	w.want(w.run(15*time.Minute), "ok")
	w.stop()
	w.want(w.run(12*time.Minute), "ok stopped")
	w.says("used to commit about every 5m", "!max_time_lag")
	w.want(w.status(history), "stopped")
}

func TestAJobIsNotStoppedWhileItsCadenceIsLearnt(t *testing.T) {
	for epoch, want := range map[int32]string{0: "ok behind", -1: "ok stopped"} {
		w := watch(t, 2, 1, 5*time.Minute)
		w.Standalone = true
		w.Restart(0)
		w.edit = func(g *lag.GroupState) { g.Positions[0].LeaderEpoch, g.Positions[1].LeaderEpoch = epoch, epoch }
		w.want(w.run(4*time.Minute), want)
		if epoch >= 0 {
			w.says("have not yet shown how often they commit")
			w.want(w.run(5*time.Minute), "behind ok behind")
			w.stop()
			w.want(w.run(8*time.Minute), "behind stopped")
		}
	}
}

func TestAnOutageOrASparseTopicTeachesNoCadence(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Second)
	for range 5 {
		w.run(20 * time.Minute)
		w.stop()
		w.want(w.run(80*time.Second), "ok stopped")
		w.run(9 * time.Minute)
		w.Restart(0)
	}
	w.Partitions[0].Rate = 0
	for range 10 {
		w.Dump(0, 1)
		w.run(20 * time.Minute)
	}
	w.stop()
	w.Dump(0, 1)
	w.want(w.run(80*time.Second), "ok stopped")
}

func TestOldTimestampsDoNotMakeAGroupLate(t *testing.T) {
	w := watch(t, 2, 1, 7*time.Second)
	w.EventAge = 10 * time.Minute
	w.unwatched(time.Minute)
	w.want(w.status(nil), "ok")
	w.says("old when they were written")
	w.run(10 * time.Second)
	w.want(w.run(50*time.Second), "ok")
	if g := w.last; *g.TimeLag < 600 || g.Waited == nil || *g.Waited > 10 {
		t.Errorf("time lag %v, waited %v", *g.TimeLag, g.Waited)
	}
}

func TestABackfillIsAtRiskOnlyIfItWillNotGetThere(t *testing.T) {
	for records, want := range map[int64]string{18_000: "behind", 10_000_000: "at_risk"} {
		w := watch(t, 1, 1, 5*time.Second)
		w.EventAge, w.Partitions[0].Rate = 6*day, 0
		w.Dump(0, records)
		w.unwatched(20 * time.Second)
		w.want(w.status(nil), want)
		w.run(10 * time.Second)
		w.want(w.run(4*time.Minute), want)
		w.stop()
		w.run(30 * time.Second)
		w.want(w.last.Verdict.String(), "at_risk")
	}
}

func TestAnOpenTransactionBlocksOnlyThoseThatWaitForIt(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Second)
	w.Partitions[0].Open = true
	w.want(w.run(5*time.Minute), "ok blocked")
	if w.last.Trend.CatchUp != nil {
		t.Errorf("it catches up in %v", *w.last.Trend.CatchUp)
	}
	w.says("only at each checkpoint", "max_time_lag: 12m")
	w.edit = func(g *lag.GroupState) { g.Positions[0].Committed = g.Positions[0].Log.HighWatermark - 20 }
	w.want(w.run(5*time.Minute), "ok")
	w.want(w.status(nil), "ok")
}

func TestANewOwnerIsNotStuckUntilItHasBeenWatched(t *testing.T) {
	w := watch(t, 1, 1, 30*time.Second)
	w.run(5 * time.Minute)
	w.stop()
	w.run(10 * time.Minute)
	w.Restart(0)
	w.want(w.run(10*time.Second), "behind")
	w.says("not yet had time", "!skip")
	w.want(w.run(10*time.Minute), "behind ok")
}

func TestLateInARebalanceIsNotStuck(t *testing.T) {
	w := watch(t, 2, 2, 5*time.Second)
	w.Rebalancing = true
	w.want(w.run(2*time.Minute), "ok rebalancing")
	w.says("held_in_rebalance", "!skip")
}

func TestALeftoverConsoleConsumerKeepsItsVerdictAndIsIgnored(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Second)
	w.edit = func(g *lag.GroupState) { g.Name = "console-consumer-123" }
	w.stop()
	if w.want(w.run(2*time.Minute), "ok stopped"); !w.last.Ignored {
		t.Error("it is not ignored")
	}
}

func TestADailyBatchIsOKWithTheEntryThatItsAdviceShows(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Second)
	w.stop()
	w.unwatched(20 * time.Hour)
	w.want(w.status(nil), "stopped")
	w.judge.Rules = rulesFrom(t, present.Advise(&w.last, present.Target{})[1].Entry)
	w.want(w.run(5*time.Hour), "ok")
	w.want(w.run(2*time.Hour), "ok stopped")

	w = watch(t, 1, 1, time.Hour)
	w.Standalone, w.judge.Rules = true, rulesFrom(t, "groups: {match: g, max_time_lag: 70m}")
	w.want(w.run(5*time.Hour), "ok")
	w.stop()
	w.want(w.run(72*time.Minute), "ok stopped") // its cadence gives it no more than its entry does
}

func TestAPartitionThatNoMemberOwnsHasTwoReadings(t *testing.T) {
	w := watch(t, 2, 1, 5*time.Second)
	w.Partitions[1].Abandoned = true
	w.want(w.run(2*time.Minute), "ok stopped")
	w.says("has died", "delete-offsets g --topic t:1")
}

func TestARecordDatedAheadDoesNotHideThoseBehindIt(t *testing.T) {
	g := evaluate(nil, group(backlog(lag.Backlog{Count: 501, CountExact: true, Oldest: lag.TimestampOf(now.Add(50 * time.Minute)), OldestExact: true, Later: lag.TimestampOf(now.Add(-3 * time.Hour))}))).Groups[0]
	if g.Verdict != lag.Stopped || !strings.Contains(g.Reason, "has waited at least 3h") {
		t.Errorf("got %s: %s", g.Verdict, g.Reason)
	}
}

func TestRecordsWithNoUsableTimeAreJudgedByArrival(t *testing.T) {
	for _, unstamped := range []bool{false, true} {
		w := watch(t, 1, 1, 7*time.Second)
		w.EventAge, w.Unstamped = -time.Hour, unstamped
		w.unwatched(time.Minute)
		w.want(w.status(nil), "ok")
		w.run(10 * time.Second)
		w.want(w.run(time.Minute), "ok")
		w.Members[0].Hung = true
		w.want(w.run(2*time.Minute), "ok stuck")
		w.stop()
		w.judge = newJudge()
		w.want(w.run(2*time.Minute), "unknown stopped")
	}
}

// The collector gives no time for a timestamp in microseconds, and says why.
func TestATimestampThatIsNoTimeGivesNoTimeLagOrDeadline(t *testing.T) {
	unusable := backlog(lag.Backlog{Count: 900, CountExact: true, Obstacle: lag.NoTimestamp, Err: errors.New("it has no usable timestamp")})
	g := evaluate(nil, group(unusable)).Groups[0]
	if figures(g) != "unknown [900,900,0,null]" || g.Rows[0].LossAt != nil || !strings.Contains(g.Reason, "no usable timestamp") {
		t.Errorf("got %s, lost at %v: %s", figures(g), g.Rows[0].LossAt, g.Reason)
	}
	if g := evaluate(new(group(unusable, readAt(-2*time.Minute))), group(unusable)).Groups[0]; figures(g) != "stopped [900,900,0,null]" {
		t.Errorf("once it is watched: %s: %s", figures(g), g.Reason)
	}
}

// The collector reads again a log that was purged between two requests, so the judge sees a start that follows the commit.
func TestAGroupThatPurgesWhatItHasReadIsOK(t *testing.T) {
	w := watch(t, 2, 1, 7*time.Second)
	w.edit = func(g *lag.GroupState) {
		for _, p := range g.Positions {
			p.Log.Start = p.Committed
		}
	}
	if w.want(w.run(10*time.Minute), "ok"); *w.last.Lost != 0 {
		t.Errorf("it lost %d", *w.last.Lost)
	}
	w.want(w.status(nil), "ok")
}

func TestAnOwnerThatNeverCommitsOnAPartition(t *testing.T) {
	for _, c := range []struct {
		partitions  int
		rate        float64
		entry, want string
	}{
		{2, 10, "", "uncommitted stuck"},
		{2, 0, "", "uncommitted"},
		{1, 10, "", "uncommitted"},
		{1, 10, "groups: {match: g, required: true}", "uncommitted stuck"},
	} {
		w := watch(t, c.partitions, 1, 5*time.Second)
		w.judge.Rules = rulesFrom(t, c.entry)
		w.Partitions[0].Committed, w.Partitions[0].Poisoned, w.Partitions[0].Rate = lag.NoCommit, true, c.rate
		w.want(w.run(3*time.Minute), c.want)
		w.says("!skip")
		w.want(w.status(nil), w.last.Verdict.String())
	}
}

func TestARequiredGroupIsMissingUntilItCommits(t *testing.T) {
	judge := lag.Judge{Rules: rulesFrom(t, "groups: [{match: b, required: false}, {match: [a, b, g, 'connect-*', 'g*'], required: true}]")}
	missing := func(r lag.Reading) (names []string) {
		for _, g := range judge.Evaluate(&r).Groups {
			if g.Verdict == lag.Missing {
				names = append(names, g.Name)
			}
		}
		return names
	}
	empty := []lag.GroupState{{Name: "g", State: "Empty"}}
	if got := missing(lag.Reading{AllGroups: true, Absent: []string{"a", "b"}, Groups: empty}); !slices.Equal(got, []string{"g", "a", "connect-*"}) {
		t.Errorf("got %q", got)
	}
	if got := missing(lag.Reading{AllGroups: true, MayLackGroups: true, Groups: []lag.GroupState{group()}}); got != nil {
		t.Errorf("with part of the cluster unread, got %q", got)
	}
}

func TestAGroupIsWarnedBeforeItCanMissTombstones(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Second)
	w.Retention = 0
	w.edit = func(g *lag.GroupState) {
		g.Positions[0].Log.CompactOnly, g.Positions[0].Log.TombstoneRetention = true, time.Hour
	}
	w.want(w.run(time.Hour), "ok")
	w.stop()
	w.want(w.run(50*time.Minute), "ok stopped at_risk")
	w.says("tombstones that the group has not read on t:0 in 10m", "delete.retention.ms=")
	if at := w.last.Rows[0].LossAt; at == nil || at.Sub(lagtest.Start).Round(time.Minute) != 2*time.Hour {
		t.Errorf("they may go at %v", at)
	}

	compacted := log(func(l *lag.Log) { l.CompactOnly, l.Retention, l.TombstoneRetention = true, 0, day })
	cleaned := group(compacted, backlog(lag.Backlog{CountExact: true}), storedAgo(2*day))
	if g := evaluate(nil, cleaned).Groups[0]; g.Verdict != lag.AtRisk || g.Cause != lag.Tombstones {
		t.Errorf("once they are cleaned away: %s: %s", g.Verdict, g.Reason)
	}
	onlyAMarker := group(compacted, committed(999), backlog(lag.Backlog{CountExact: true}), storedAgo(2*day))
	if g := evaluate(nil, onlyAMarker).Groups[0]; g.Verdict != lag.OK {
		t.Errorf("before a last marker: %s: %s", g.Verdict, g.Reason)
	}
}

func (w *watcher) comeAndGo(member, times int, stay time.Duration) {
	for range times {
		w.Members[member].Hung = true
		w.run(stay)
		w.Members[member].Away = true
		w.run(10 * time.Second)
		w.Restart(member)
	}
	w.run(10 * time.Second)
}

func TestAMemberThatKeepsOverrunningIsNamed(t *testing.T) {
	w := watch(t, 4, 2, 5*time.Second)
	w.comeAndGo(1, 4, 30*time.Second)
	w.want(w.last.Verdict.String(), "rebalancing")
	w.says("rebalance_storm", "worker-2 at 10.0.0.2 has left and joined again 4 times, about every 40s", "max.poll.interval.ms", "!Add consumers", "!skip")
	if r := w.last.Rebalances; r.Total != 8 || r.Recent != 8 {
		t.Errorf("got %+v", r)
	}
	w.want(w.run(3*time.Minute), "rebalancing ok")
}

func TestAStormIsNoReasonToSkipARecordThatItNeverReached(t *testing.T) {
	for name, trouble := range map[string]func(*watcher){
		"on a partition that was left": func(w *watcher) { w.Partitions[2].Abandoned = true },
		"of a steady member":           func(w *watcher) { w.Partitions[2].Poisoned = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, 3, 2, 5*time.Second)
			trouble(w)
			w.comeAndGo(1, 5, 30*time.Second)
			w.says("rebalance_storm", "!skip")
		})
	}
	t.Run("that has only just come", func(t *testing.T) {
		w := watch(t, 1, 1, 5*time.Second)
		w.Partitions[0].Rate = 0
		w.comeAndGo(0, 4, 4*time.Minute)
		w.Members[0].Hung = true
		w.Dump(0, 1)
		w.run(2 * time.Minute)
		w.says("rebalance_storm", "!skip")
	})
}

func TestADeployAndItsRollbackAreNoStorm(t *testing.T) {
	w := watch(t, 8, 8, 5*time.Second)
	for i := range w.Members {
		w.Members[i].Host = "/10.0.0.1"
	}
	for turn := range 16 {
		w.Members[turn%8].Away = true
		w.want(w.run(10*time.Second), "ok")
		w.Restart(turn % 8)
		w.want(w.run(10*time.Second), "ok")
	}
}

func TestWhatKeepsACommitStillIsToldApart(t *testing.T) {
	w := watch(t, 3, 1, 5*time.Second)
	w.Partitions[1].Poisoned = true
	w.want(w.run(2*time.Minute), "ok stuck")
	w.says("poison_record", "skip g --topic t:1")

	w = watch(t, 3, 1, 5*time.Second)
	w.Members[0].Hung = true
	w.want(w.run(2*time.Minute), "ok stuck")
	w.says("owner_hangs", "Either", "!skip")

	w = watch(t, 1, 1, 5*time.Second)
	w.Partitions[0].Poisoned = true
	w.comeAndGo(0, 4, time.Minute)
	w.want(w.last.Verdict.String(), "stuck")
	w.says("crash_loop", "worker-1 at 10.0.0.1 has left and joined again", "Either it crashes")
}

func TestWhyAGroupFallsBehindIsToldApart(t *testing.T) {
	for _, c := range []struct {
		members int
		slow    func(*watcher)
		says    []string
	}{
		{6, func(w *watcher) { w.Partitions[2].Rate = 400 }, []string{"On t:2", "hot partition", "2 of its 6 members are idle", "!Add consumers"}},
		{1, func(w *watcher) { w.Members[0].Capacity = 20 }, []string{"too few consumers: 1 member for 4 partitions", "Add consumers"}},
		{2, func(w *watcher) { w.Members[1].Capacity = 10 }, []string{"only its owner, worker-2 at 10.0.0.2, is slow", "!Add consumers"}},
		{4, func(w *watcher) { w.Surge = 40 }, []string{"slow_consumers", "!Add consumers"}},
	} {
		w := watch(t, 4, c.members, 5*time.Second)
		c.slow(w)
		w.run(3 * time.Minute)
		w.want(w.run(time.Hour), "falling_behind")
		w.says(c.says...)
		if loads := w.last.Loads(); len(loads) != c.members || loads[0].Partitions != max(4/c.members, 1) || *loads[0].ProduceRate < 5 {
			t.Errorf("got the loads %+v", loads)
		}
	}
}

func TestAPartitionThatWaitsItsTurnIsNotStuck(t *testing.T) {
	for capacity, want := range map[float64]string{15: "falling_behind", 25: "behind"} {
		w := watch(t, 2, 1, 5*time.Second)
		w.Dump(0, 100_000)
		w.Members[0].Capacity, w.Partitions[1].Poisoned = capacity, true
		w.unwatched(5 * time.Minute)
		w.want(w.status(nil), want)
		w.says("!skip", "!poison")
		w.run(10 * time.Second)
		w.want(w.run(10*time.Minute), want)
	}
}

func TestABacklogThatGrowsInBurstsIsFallingBehind(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Second)
	w.Partitions[0].Rate = 0
	for minute := range 30 {
		w.Dump(0, 6000)
		if got := w.run(time.Minute); minute > 6 {
			w.want(got, "falling_behind")
		}
	}
	w.want(w.run(40*time.Minute), "falling_behind behind ok")
}

func TestTheGroupAndItsRowAgreeOnRetentionBytes(t *testing.T) {
	g := evaluate(nil, group(log(func(l *lag.Log) { l.Capacity = 900 / 0.86 }))).Groups[0]
	if g.Verdict != lag.AtRisk || g.Rows[0].Verdict != lag.AtRisk || !strings.Contains(g.Reason, "86%") {
		t.Errorf("got %s and %s: %s", g.Verdict, g.Rows[0].Verdict, g.Reason)
	}
}

// A tiered log's capacity counts its remote part, and is 0 if the collector cannot tell that.
func TestATieredLogHasTheRightShareOfRetentionBytesOrNone(t *testing.T) {
	tiered := func(capacity float64) lag.Group {
		return evaluate(nil, group(committed(140), waited(time.Hour), log(func(l *lag.Log) { l.Capacity = capacity }))).Groups[0]
	}
	if g := tiered(1000); g.Cause != lag.RetentionBySize || g.Trend.SizeLoss.Used != 0.86 {
		t.Errorf("got %+v: %s", g.Trend.SizeLoss, g.Reason)
	}
	if g := tiered(0); g.Verdict != lag.Stopped || g.Trend.SizeLoss != nil {
		t.Errorf("with no capacity known, got %+v: %s", g.Trend.SizeLoss, g.Reason)
	}
}

func TestAGroupThatOnlyKeepsPaceHasNoTimeToCatchUp(t *testing.T) {
	w := watch(t, 1, 1, 7*time.Second)
	w.run(time.Minute)
	for range 100 {
		if w.run(10 * time.Second); w.last.Trend.CatchUp != nil && *w.last.Unread > 0 {
			t.Fatalf("it catches up in %vs", *w.last.Trend.CatchUp)
		}
	}
}

func TestAClockThatIsPutRightHidesNothing(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Second)
	w.edit = func(g *lag.GroupState) { g.ReadAt = g.ReadAt.Add(day) }
	w.run(5 * time.Minute)
	w.edit, w.Members[0].Hung = nil, true
	if w.want(w.run(2*time.Minute), "ok stuck"); w.last.Provisional || w.last.LastCommitAt.After(lagtest.Start.Add(w.Clock)) {
		t.Errorf("got %+v", w.last)
	}
}

func TestHabitsOutliveARestart(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Minute)
	w.Standalone, w.EventAge = true, time.Hour
	var past lag.Past
	var arrivals lag.Arrivals
	for n := range 400 {
		w.Step(10 * time.Second)
		r := w.Read()
		arrivals.Observe(r)
		history, _ := past.Observe(&r.Groups[0], w.judge.Rules)
		if g := new(lag.Evaluator).Group(&r.Groups[0], w.judge.Rules, history); n > 100 && g.Verdict != lag.OK {
			t.Fatalf("reading %d: %s: %s", n, g.Verdict, g.Reason)
		}
		if n > 100 && n%47 == 0 {
			var habits lag.Habits
			stored, _ := json.Marshal(past.Habits())
			if err := json.Unmarshal(stored, &habits); err != nil {
				t.Fatal(err)
			}
			place := past.Last.Places[0]
			past, arrivals = lag.Past{Last: lag.Observation{At: past.Last.At, Places: []lag.Place{{Log: place.Log, Committed: place.Committed}}}}, lag.Arrivals{}
			past.Restore(habits)
		}
	}
}

func TestALongWaitIsKnownToWithinAFifth(t *testing.T) {
	w := watch(t, 1, 1, 5*time.Second)
	w.Members[0].Capacity = 3
	w.run(2 * time.Minute)
	for hour := range 48 {
		w.Surge = 0.5 + float64(hour%5)
		w.run(time.Hour)
		if got, want := w.last.Waited.Duration(), w.Clock-w.ArrivalOfOldest(); (got - want).Abs() > want/5 {
			t.Fatalf("hour %d: %s, want %s", hour, got, want)
		}
	}
}
