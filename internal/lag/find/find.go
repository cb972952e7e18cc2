// Package find searches a range of a topic, and says which groups have committed past each match.
package find

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/cluster/decode"
)

const (
	// DefaultBudget is how many bytes a search reads, after decompression, unless told otherwise.
	DefaultBudget = 4 << 30
	// heldBytes is how much of the matches is kept so as to sort them. Past it they are handed over in parts.
	heldBytes = 4 << 20
)

// ErrEnough ends the partitions that were not finished when the search reached its Max.
var ErrEnough = errors.New("enough matches")

// Search is one search of one topic.
type Search struct {
	cluster.Selection
	Filter
	Decoder *decode.Decoder // may be nil
	Budget  int64           // zero for none
	Max     int64           // matches; zero for all
	Timeout time.Duration   // for reading the groups
	// Found is given each match, one at a time, and those of a partition in order.
	Found func(Match) error
	// Progress, if set, is told how many of the offsets have been searched.
	Progress func(offsets, of, bytes, matches int64)
}

// Match is a record, and where the groups that read its topic stand.
type Match struct {
	Record *kgo.Record
	// PassedBy have committed past it, and PendingFor have not.
	PassedBy, PendingFor []string
}

// Outcome says what was searched.
type Outcome struct {
	Partitions []Searched
	Matches    int64
	// Undecoded counts records that did not match as bytes, and could not be tried decoded.
	// Cause is the reason for one of them, and is nil if there was no registry.
	Undecoded int64
	Cause     error
	// GroupGaps are the reasons why more groups may read the topic.
	GroupGaps []error
}

// Searched is how much of a partition was searched.
type Searched struct {
	cluster.Covered
	Known bool // the range could be found out
	Notes []string
}

// RegistryFailed reports whether some records went undecoded through no fault of their own.
func (o Outcome) RegistryFailed() bool { return errors.Is(o.Cause, decode.ErrUnavailable) }

// Complete reports whether every record of the range that is still in the log was tried.
func (o Outcome) Complete() bool {
	return !o.RegistryFailed() && !slices.ContainsFunc(o.Partitions, func(s Searched) bool { return s.Err != nil })
}

var errHeldBack = errors.New("an open transaction holds back the end of the range")

type searcher struct {
	Search
	cluster *cluster.Cluster

	mu      sync.Mutex
	outcome Outcome
	held    []*kgo.Record
	bytes   int
	readers []cluster.TopicReader
	asked   bool  // for the readers
	failure error // of Found
}

// Run searches as a read_committed consumer reads. A partition that fails is part of the outcome.
func (s Search) Run(ctx context.Context, c *cluster.Cluster) (Outcome, error) {
	selected, err := c.Select(ctx, s.Selection)
	if err != nil {
		return Outcome{}, err
	}
	r := &searcher{Search: s, cluster: c}
	read := cluster.Read{Budget: s.Budget, SkipDeleted: true, Parallel: true, Visit: func(records []*kgo.Record) error { return r.visit(ctx, records) }}
	var total int64
	for _, part := range selected {
		read.Ranges, total = append(read.Ranges, part.Range), total+part.Until-part.From
	}
	if s.Progress != nil {
		read.Progress = func(offsets, bytes int64) { s.Progress(offsets, total, bytes, r.outcome.Matches) }
	}
	for i, part := range c.Read(ctx, read) {
		searched := Searched{Covered: part, Known: selected[i].Err == nil, Notes: selected[i].Notes}
		searched.Err = cmp.Or(selected[i].Err, part.Err)
		if searched.Err == nil && selected[i].HeldBack {
			searched.Err = errHeldBack
		}
		if part.Deleted > 0 {
			searched.Notes = append(searched.Notes, fmt.Sprintf("retention deleted %d offsets before they were searched", part.Deleted))
		}
		r.outcome.Partitions = append(r.outcome.Partitions, searched)
	}
	r.handOver(context.WithoutCancel(ctx)) // An interrupted search still shows what it has.
	return r.outcome, r.failure
}

func (r *searcher) visit(ctx context.Context, records []*kgo.Record) error {
	var undecoded int64
	var cause error
	for _, record := range records {
		switch verdict := r.test(ctx, r.Decoder, record); {
		case verdict.matches:
			if err := r.keep(ctx, record); err != nil {
				return err
			}
		case verdict.undecoded:
			undecoded, cause = undecoded+1, graver(cause, verdict.cause)
		}
	}
	if undecoded > 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outcome.Undecoded, r.outcome.Cause = r.outcome.Undecoded+undecoded, graver(r.outcome.Cause, cause)
	}
	return nil
}

// graver prefers a fault of the registry to one of a record.
func graver(a, b error) error {
	if a == nil || errors.Is(b, decode.ErrUnavailable) {
		return b
	}
	return a
}

func (r *searcher) keep(ctx context.Context, record *kgo.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Max > 0 && r.outcome.Matches == r.Max {
		return ErrEnough
	}
	r.outcome.Matches++
	r.held, r.bytes = append(r.held, cluster.Detach(record)), r.bytes+cluster.BatchBytes(record)
	if r.bytes >= heldBytes {
		r.handOver(ctx)
	}
	if r.outcome.Matches == r.Max {
		return ErrEnough
	}
	return r.failure
}

// handOver reads the groups only once there is a match, and as late as it can.
func (r *searcher) handOver(ctx context.Context) {
	if len(r.held) > 0 && !r.asked {
		ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("no answer within %s", r.Timeout))
		defer cancel()
		readers, gaps := r.cluster.TopicReaders(ctx, r.Topic)
		r.readers, r.outcome.GroupGaps, r.asked = readers[r.Topic], gaps, true
	}
	slices.SortStableFunc(r.held, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	for _, record := range r.held {
		if r.failure == nil {
			r.failure = r.Found(standing(record, r.readers))
		}
	}
	r.held, r.bytes = nil, 0
}

func standing(record *kgo.Record, readers []cluster.TopicReader) Match {
	m := Match{Record: record, PassedBy: []string{}, PendingFor: []string{}}
	for _, reader := range readers {
		if reader.Offsets[record.Partition] > record.Offset {
			m.PassedBy = append(m.PassedBy, reader.Group)
		} else if !reader.Share {
			m.PendingFor = append(m.PendingFor, reader.Group)
		}
	}
	return m
}
