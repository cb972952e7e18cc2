// Package survey reads from a cluster all that package lag needs to judge its
// groups, and no more: commits, then log bounds, then a few records.
package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// DefaultBudget is the most bytes of records that a survey fetches.
const DefaultBudget = 64 << 20

// Request says what to survey.
type Request struct {
	Groups []string // none means all
	Topics []string // none means all; groups that read none of them are left out
	// Budget is the most bytes of records to fetch, or cluster.NoBudget. A quarter
	// is set aside for the offsets topic, and a sixteenth for open transactions.
	Budget int64
	// MaxTimeLag is the age at which estimates of time lag must be most accurate.
	MaxTimeLag time.Duration
	Now        func() time.Time
	// Progress, if set, is told what is being read.
	Progress func(doing string)
}

// Take surveys the groups, in order of name. It fails only when the groups
// cannot even be listed. When ctx ends, what is not yet read is marked unknown.
func Take(ctx context.Context, c *cluster.Cluster, req Request) (*lag.Snapshot, error) {
	s := &survey{Request: req, cluster: c, logs: map[cluster.Partition]*lag.Log{}}
	if s.Progress == nil {
		s.Progress = func(string) {}
	}
	if err := s.readGroups(ctx); err != nil {
		return nil, err
	}
	s.readLogs(ctx)
	s.confirmLosses(ctx)
	backlogs := s.shareBacklogs()

	reading, cancel := withShareOfTime(ctx, 0.8) // the rest is for estimates
	defer cancel()
	var wg sync.WaitGroup
	wg.Go(func() { s.readOpenTransactions(reading) })
	wg.Go(func() { s.readExpiry(reading) })
	unreached := s.readBacklogs(reading, backlogs)
	wg.Wait()
	s.estimateAges(ctx, unreached)

	snapshot := &lag.Snapshot{Groups: make([]lag.GroupState, len(s.groups)), Gaps: s.gaps.lines(), Notes: s.notes.lines()}
	for i, g := range s.groups {
		snapshot.Groups[i] = g.GroupState
	}
	return snapshot, nil
}

// survey is the work in progress.
type survey struct {
	Request
	cluster *cluster.Cluster

	groups       []*group
	logs         map[cluster.Partition]*lag.Log
	offsetsTopic cluster.Result[cluster.Topic]
	gaps, notes  complaints
}

type group struct {
	lag.GroupState
	coordinator int32
	commits     []cluster.Commit
}

func (s *survey) wants(topic string) bool {
	return len(s.Topics) == 0 || slices.Contains(s.Topics, topic)
}

func partitionOf(log *lag.Log) cluster.Partition {
	return cluster.Partition{Topic: log.Topic, ID: log.Partition}
}

var errOutOfTime = errors.New("the time for reading records ran out")

// withShareOfTime ends a context after a share of the time that ctx has left.
func withShareOfTime(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(share*float64(time.Until(deadline))), errOutOfTime)
}

// complaints gathers failures, with one line for all that share a cause.
type complaints struct {
	mu       sync.Mutex
	subjects map[complaint][]string
}

// complaint reads as "what subjects: cause".
type complaint struct{ what, noun, cause string }

// add notes that what befell subject, which is a noun such as "group".
func (c *complaints) add(what, noun, subject string, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subjects == nil {
		c.subjects = map[complaint][]string{}
	}
	key := complaint{what, noun, cause.Error()}
	c.subjects[key] = append(c.subjects[key], subject)
}

func (c *complaints) lines() []string {
	var lines []string
	for key, subjects := range c.subjects {
		about := ""
		if key.noun != "" {
			about = fmt.Sprintf(" %s %q", key.noun, slices.Min(subjects))
			if len(subjects) > 1 {
				about += fmt.Sprintf(" and %s more", text.Count(int64(len(subjects)-1)))
			}
		}
		lines = append(lines, key.what+about+": "+key.cause)
	}
	slices.Sort(lines)
	return lines
}
