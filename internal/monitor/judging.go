package monitor

import (
	"runtime"
	"slices"
	"sync"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
)

// judging is one group's part in a sample. It changes nothing that another group uses.
type judging struct {
	state   *lag.GroupState
	tracked *groupState

	group *Group
	point history.Point
}

// judgeAll shares the groups out over the processors. The events come in the groups' order all the same.
func judgeAll(jobs []judging, rules lag.Rules, c *eventLog) {
	var logs []*eventLog
	var wg sync.WaitGroup
	for part := range slices.Chunk(jobs, len(jobs)/runtime.GOMAXPROCS(0)+1) {
		log := &eventLog{at: c.at, reading: c.reading, seenAt: c.seenAt, explain: c.explain}
		logs = append(logs, log)
		wg.Go(func() {
			var evaluator lag.Evaluator
			for i := range part {
				part[i].judge(&evaluator, rules, log)
			}
		})
	}
	wg.Wait()
	for _, log := range logs {
		c.events = append(c.events, log.events...)
	}
}

func (j *judging) judge(evaluator *lag.Evaluator, rules lag.Rules, c *eventLog) {
	t, state := j.tracked, j.state
	t.distrustCarriedOver(state, c.reading)
	var past lag.History
	if state.CommitsErr == nil {
		past = t.observe(state, rules, c)
	}
	g := &Group{Group: evaluator.Group(state, rules, past)}
	whole := g.Whole()
	g.Rates, g.Outlook, g.Partitions = g.Trend.Rates, g.Trend.Outlook, len(g.Rows)
	if g.Rows, g.rows = nil, evaluator.Pack(state); state.CommitsErr == nil && isSettled(state) {
		t.settled = g.rows
	}
	t.noteVerdict(g, state, c)
	t.addSpark(whole.TimeLag)
	g.Topics, g.Spark, g.LostTotal = t.topics, t.spark, t.lostTotal
	g.Skips, g.SkippedTotal, g.MaybeSkippedTotal = t.toldSkips(), t.skippedTotal, t.maybeSkippedTotal
	j.group, j.point = g, history.Point{
		Lag: whole.Lag, Unread: whole.Unread, UnreadExact: g.UnreadExact, TimeLag: whole.TimeLag, TimeLagExact: g.TimeLagExact, Verdict: g.Verdict,
	}
}
