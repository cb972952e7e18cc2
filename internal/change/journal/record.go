package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/text/verbatim"
)

const (
	recordVersion = 1

	// MaxReason is the most bytes that a reason may have.
	MaxReason = 2000
	// partBytes is what a record is filled to. With the longest group name and one more
	// commit of the longest metadata, all in escapes, it still stays within maxRecord.
	partBytes = 128 << 10
	maxRecord = 900 << 10
	// maxName bounds a user or a host, and maxSummary a summary. A writer cuts them to fit.
	maxName    = 256
	maxSummary = 4000
	// maxString is Kafka's own limit on a group's name and on metadata.
	maxString = math.MaxInt16
)

// The kinds of record. An entry is its further partitions if it needs any, then the change,
// whose offset gives the id, and after the write the outcome.
const (
	kindPartitions = "partitions"
	kindChange     = "change"
	kindOutcome    = "outcome"
)

// record is the value of a record in the topic.
type record struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	Token   string `json:"token"` // the same in all the records of an entry

	// Part counts the entry's records before this one. It is not set in an outcome.
	Part       int         `json:"part,omitempty"`
	Change     *heading    `json:"change,omitempty"`
	Partitions []Partition `json:"partitions,omitempty"`
	Outcome    *outcome    `json:"outcome,omitempty"`
}

// heading is an entry apart from its partitions, and from all that its place in the topic decides.
type heading struct {
	Command      string          `json:"command"` // the same in all the entries of a batch
	LeaseMillis  int64           `json:"lease_ms"`
	Time         time.Time       `json:"time"`
	User         string          `json:"user"`
	Host         string          `json:"host"`
	Reason       string          `json:"reason,omitempty"`
	ClusterID    string          `json:"cluster_id"`
	Group        verbatim.String `json:"group"`
	GroupType    string          `json:"group_type,omitempty"`
	Action       string          `json:"action"`
	Summary      string          `json:"summary"`
	Undoes       int             `json:"undoes,omitempty"`
	GroupExisted bool            `json:"group_existed"`
}

type outcome struct {
	Status     Status `json:"status"`
	Unanswered bool   `json:"unanswered,omitempty"`
	// Partitions has the first letter of each partition's status.
	Partitions string `json:"partitions"`
}

var statusOfLetter = map[byte]Status{'d': Done, 'f': Failed, 'u': Unknown}

func newHeading(e *Entry, command string, lease time.Duration) *heading {
	cut := func(s string, limit int) string { return strings.ToValidUTF8(s[:min(len(s), limit)], "") }
	return &heading{
		Command: command, LeaseMillis: lease.Milliseconds(), Time: e.Time, User: cut(e.User, maxName), Host: cut(e.Host, maxName),
		Reason: e.Reason, ClusterID: e.ClusterID, Group: e.Group, Action: e.Action, Summary: cut(e.Summary, maxSummary),
		GroupType: e.GroupType, Undoes: e.Undoes, GroupExisted: e.GroupExisted,
	}
}

// entry has the names and the summary escaped, as they go into sentences of ours.
func (h *heading) entry() Entry {
	return Entry{
		Time: h.Time.UTC(), User: text.Safe(h.User), Host: text.Safe(h.Host), Reason: h.Reason, ClusterID: h.ClusterID, Group: h.Group,
		Action: h.Action, Summary: text.Safe(h.Summary), GroupType: h.GroupType, Undoes: h.Undoes, GroupExisted: h.GroupExisted, Status: Unknown,
	}
}

// changeRecords splits an entry into records that any broker accepts.
func changeRecords(e *Entry, h *heading) ([]record, error) {
	var records []record
	start, size := 0, 0
	for i, p := range e.Partitions {
		data, err := json.Marshal(p)
		if err != nil {
			return nil, err
		}
		if size += len(data); size > partBytes && i > start {
			records = append(records, record{Version: recordVersion, Kind: kindPartitions, Token: e.Token, Part: len(records), Partitions: e.Partitions[start:i]})
			start, size = i, len(data)
		}
	}
	return append(records, record{Version: recordVersion, Kind: kindChange, Token: e.Token, Part: len(records), Change: h, Partitions: e.Partitions[start:]}), nil
}

func outcomeRecord(e *Entry) record {
	letters := make([]byte, len(e.Partitions))
	for i, p := range e.Partitions {
		letters[i] = p.Status[0]
	}
	return record{Version: recordVersion, Kind: kindOutcome, Token: e.Token, Outcome: &outcome{e.Status, e.Unanswered, string(letters)}}
}

// key differs for every record, so that a topic that someone set to compact loses nothing.
func (r record) key() []byte { return fmt.Appendf(nil, "%s/%s/%d", r.Token, r.Kind, r.Part) }

var (
	validToken   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z0-9]{8,64}$`) })
	validAction  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z-]{1,32}$`) })
	validTopic   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.-]{1,249}$`) })
	validTopicID = regexp.MustCompile(`^([\w-]{22})?$`)
)

// decodeRecord trusts nothing. Its errors quote little of the value, and that escaped.
func decodeRecord(value []byte) (r record, err error) {
	if len(value) > maxRecord {
		return r, fmt.Errorf("it has %s, and the limit is %s", text.Bytes(int64(len(value))), text.Bytes(maxRecord))
	}
	err = json.Unmarshal(value, &r)
	switch {
	case r.Version > recordVersion:
		return r, tooNew(r.Version, recordVersion)
	case err != nil:
		return r, fmt.Errorf("it is not a journal record: %.200s", text.Safe(err.Error()))
	case r.Version < 1 || !validToken().MatchString(r.Token):
		return r, errors.New("it is not a journal record: it has no version or no token")
	case r.Kind == kindOutcome && r.Outcome != nil:
		return r, r.Outcome.check()
	case r.Kind == kindChange && r.Change != nil:
		err = r.Change.check()
	case r.Kind != kindPartitions:
		err = fmt.Errorf("it is not a whole record of a known kind (%.40q)", r.Kind)
	}
	if i := slices.IndexFunc(r.Partitions, func(p Partition) bool { return !p.possible() }); err == nil && i >= 0 {
		err = fmt.Errorf("it has a partition or a commit that Kafka cannot have, on topic %.40q", r.Partitions[i].Topic)
	}
	return r, err
}

func (h *heading) check() error {
	switch {
	case max(len(h.User), len(h.Host)) > maxName || len(h.Summary) > maxSummary || len(h.Reason) > MaxReason || len(h.Group) > maxString:
		return errors.New("one of its texts is too long")
	case !validAction().MatchString(h.Action) || !validToken().MatchString(h.Command) || h.Time.IsZero() || h.Time.UTC().Year() > 9999 || h.Time.UTC().Year() < 1:
		return errors.New("it has no valid action, command or time")
	case h.GroupType != "" && h.GroupType != cluster.TypeShare:
		return errors.New("it is about an unknown type of group")
	case h.Undoes != 0 && h.Action != ActionUndo:
		return errors.New("it reverses a change, but is no undo")
	}
	return nil
}

func (o *outcome) check() error {
	if !slices.Contains([]Status{Done, Failed, Partial, Unknown}, o.Status) || strings.Trim(o.Partitions, "dfu") != "" {
		return errors.New("it has an unknown status")
	}
	// A group's creation or deletion has no letter, so a change can be partial or unknown whatever they are.
	if possible := map[Status]string{Done: "d", Failed: "f", Unknown: "fu", Partial: "dfu"}[o.Status]; strings.Trim(o.Partitions, possible) != "" {
		return fmt.Errorf("its status, %s, contradicts those of its partitions", o.Status)
	}
	return nil
}

func (p Partition) possible() bool {
	return validTopic().MatchString(p.Topic) && validTopicID.MatchString(p.TopicID) && p.Partition >= 0 && p.Old.possible() && p.New.possible()
}

func (c *Commit) possible() bool { return c == nil || c.Offset >= 0 && len(c.Metadata) <= maxString }
