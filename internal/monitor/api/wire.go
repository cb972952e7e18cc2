// Package api is the monitor's JSON API as a command sees it: the shapes that travel,
// and a client that gives a monitor's verdicts, events and history of commits.
package api

import (
	"encoding/base64"
	"errors"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text/verbatim"
	"example.com/tidemark/internal/timeline"
)

// ClusterHeader carries the id of the cluster that an answer is about. It is empty until
// the monitor has found one.
const ClusterHeader = "Tidemark-Cluster-Id"

// MostGroups is how many groups one request for commits may name.
const MostGroups = 100

// Events is one page of events, newest first.
type Events struct {
	Events []timeline.Event `json:"events"`
	Errors []string         `json:"errors"`
	// Next, given as `before`, asks for the following page. It is left out of the last.
	Next string `json:"next,omitempty"`
}

// Reach says how far back a monitor's commits go.
type Reach struct {
	// From and Until are nil if nothing is recorded. Before From, only the positions
	// kept for events are known.
	From  *time.Time `json:"from"`
	Until *time.Time `json:"until"`
	Bytes int64      `json:"bytes"`
	// Recording is the time that the last sample spent on them.
	Recording float64  `json:"recording_seconds"`
	Errors    []string `json:"errors"`
}

// Line is one line of the stream of commits. One of its fields is set.
type Line struct {
	Change *Change `json:"change,omitempty"`
	// Coverage comes once for each group, after all changes. A stream without it was cut short.
	Coverage *Coverage `json:"coverage,omitempty"`
}

// Change is what one sample found new in a group's commits on one topic, in columns.
type Change struct {
	Group   verbatim.String `json:"group"`
	At      time.Time       `json:"at"`
	Since   time.Time       `json:"since"`
	Sampled time.Time       `json:"sampled,omitzero"`
	Topic   string          `json:"topic"`
	TopicID TopicID         `json:"topic_id,omitzero"`
	// Removed says that the partitions lost their commits. The later columns are then left out.
	Removed      bool              `json:"removed,omitempty"`
	Partitions   []int32           `json:"partitions"`
	Offsets      []int64           `json:"offsets,omitempty"`
	LeaderEpochs []int32           `json:"leader_epochs,omitempty"`
	Metadata     []verbatim.String `json:"metadata,omitempty"`
}

// Coverage is timeline.Coverage for one group, or why there is none.
type Coverage struct {
	Group verbatim.String `json:"group"`
	From  time.Time       `json:"from,omitzero"`
	Until time.Time       `json:"until,omitzero"`
	Gaps  [][2]time.Time  `json:"gaps,omitempty"`
	Error string          `json:"error,omitempty"`
}

// TopicID is written as Kafka's tools write it.
type TopicID [16]byte

// MarshalText implements encoding.TextMarshaler.
func (id TopicID) MarshalText() ([]byte, error) {
	return base64.RawURLEncoding.AppendEncode(nil, id[:]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *TopicID) UnmarshalText(text []byte) error {
	raw, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(raw) != len(id) {
		return errors.New("a topic id is not 16 bytes in base64")
	}
	*id = TopicID(raw)
	return nil
}

// Takes reports whether a record belongs in the change. An empty one takes any.
func (c *Change) Takes(r *timeline.Record) bool {
	return len(c.Partitions) == 0 || string(c.Group) == r.Group && c.At.Equal(r.At) && c.Topic == r.Commit.Partition.Topic &&
		c.TopicID == r.TopicID && c.Removed == (r.Fact == timeline.Removed)
}

// Add appends a record that the change takes.
func (c *Change) Add(r *timeline.Record) {
	c.Group, c.At, c.Since, c.Sampled = verbatim.String(r.Group), r.At, r.Since, r.Sampled
	c.Topic, c.TopicID, c.Removed = r.Commit.Partition.Topic, r.TopicID, r.Fact == timeline.Removed
	c.Partitions = append(c.Partitions, r.Commit.Partition.ID)
	if !c.Removed {
		c.Offsets, c.LeaderEpochs = append(c.Offsets, r.Commit.Offset), append(c.LeaderEpochs, r.Commit.LeaderEpoch)
		c.Metadata = append(c.Metadata, verbatim.String(r.Commit.Metadata))
	}
}

// replay is the reverse of Add.
func (c *Change) replay(visit func(*timeline.Record)) error {
	if n := len(c.Partitions); !c.Removed && (len(c.Offsets) != n || len(c.LeaderEpochs) != n || len(c.Metadata) != n) {
		return errors.New("the columns of a change differ in length")
	}
	r := timeline.Record{Group: string(c.Group), Fact: timeline.Removed, At: c.At, Since: c.Since, Sampled: c.Sampled, TopicID: c.TopicID}
	for i, partition := range c.Partitions {
		r.Commit.Partition = cluster.Partition{Topic: c.Topic, ID: partition}
		if !c.Removed {
			r.Fact, r.Commit.Offset, r.Commit.LeaderEpoch, r.Commit.Metadata = timeline.Committed, c.Offsets[i], c.LeaderEpochs[i], string(c.Metadata[i])
		}
		visit(&r)
	}
	return nil
}

// CoverageOf puts what a source said of a group in the shape that travels.
func CoverageOf(group string, r cluster.Result[timeline.Coverage]) *Coverage {
	c := &Coverage{Group: verbatim.String(group), From: r.Value.From, Until: r.Value.Until}
	if r.Err != nil {
		c.Error = r.Err.Error()
	}
	for _, gap := range r.Value.Gaps {
		c.Gaps = append(c.Gaps, [2]time.Time{gap.From, gap.Until})
	}
	return c
}

func (c *Coverage) result(source string) cluster.Result[timeline.Coverage] {
	if c.Error != "" {
		return cluster.Result[timeline.Coverage]{Err: errors.New(source + ": " + c.Error)}
	}
	covered := timeline.Coverage{Source: source, From: c.From, Until: c.Until}
	for _, gap := range c.Gaps {
		covered.Gaps = append(covered.Gaps, timeline.Span{From: gap[0], Until: gap[1]})
	}
	return cluster.Result[timeline.Coverage]{Value: covered}
}
