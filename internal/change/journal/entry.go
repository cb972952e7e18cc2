package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"example.com/tidemark/internal/text/verbatim"
)

// Status is how a change ended, as a whole or on one partition.
type Status string

// The statuses. Only Failed is proof that nothing changed.
const (
	Done    Status = "done"    // written, and read back
	Failed  Status = "failed"  // not written
	Partial Status = "partial" // of a whole change: done in part
	Unknown Status = "unknown" // it may have been written: no answer came, or the command was killed or still runs
)

// Entry is one change to one group.
type Entry struct {
	ID        int             `json:"id"`
	Time      time.Time       `json:"time"`
	User      string          `json:"user"`
	Host      string          `json:"host"`
	ClusterID string          `json:"cluster_id"`
	Group     verbatim.String `json:"group"`
	// GroupType is "share" for a share group, and empty for a consumer group.
	GroupType string `json:"group_type,omitempty"`
	Action    string `json:"action"`
	Summary   string `json:"summary"`
	Reason    string `json:"reason,omitempty"`
	// Batch is the first entry of the same command, or 0 in an entry that is older than batches.
	Batch int `json:"batch,omitempty"`
	// Token names the entry's records in the topic. It is empty unless the entry is shared.
	Token string `json:"token,omitempty"`
	// Undoes is the entry that this one reverses, or 0. A shared undo of an entry that
	// was not shared has it only on the machine that made both.
	Undoes       int    `json:"undoes,omitempty"`
	GroupExisted bool   `json:"group_existed"`
	Status       Status `json:"status"`
	// Unanswered says that an attempt to write had no answer, even if a retry did.
	Unanswered bool        `json:"unanswered,omitempty"`
	Partitions []Partition `json:"partitions"`
}

// ActionUndo is the action of an entry that reverses another.
const ActionUndo = "undo"

// BatchID names the command that made the change, by the id of its first.
func (e Entry) BatchID() int { return cmp.Or(e.Batch, e.ID) }

// Shared reports whether the entry was recorded in its cluster's topic.
func (e Entry) Shared() bool { return e.Token != "" }

// Author says who made the change, and where.
func (e Entry) Author() string { return e.User + " on " + e.Host }

// Changed reports whether the entry may have left the group other than it found it.
func (e Entry) Changed() bool {
	if e.Status == Failed {
		return false
	}
	// An entry with no partitions is the deletion of a group that had no commits.
	return !e.GroupExisted || len(e.Partitions) == 0 || slices.ContainsFunc(e.Partitions, Partition.changed)
}

// InDoubt reports whether a write of the entry could arrive at any later time.
func (e Entry) InDoubt() bool { return e.Unanswered || e.Status == Unknown }

// Partition is what a change found and meant to leave on one partition. A nil
// commit is the absence of one.
type Partition struct {
	Topic     string  `json:"topic"`
	TopicID   string  `json:"topic_id"`
	Partition int32   `json:"partition"`
	Old       *Commit `json:"old"`
	New       *Commit `json:"new"`
	Status    Status  `json:"status"`
}

func (p Partition) changed() bool {
	kept := p.Old == p.New || p.Old != nil && p.New != nil && *p.Old == *p.New
	return !kept && p.Status != Failed
}

// Commit is the stored form of a commit.
type Commit struct {
	Offset      int64           `json:"offset"`
	LeaderEpoch int32           `json:"leader_epoch"` // -1 is Kafka's value for none
	Metadata    verbatim.String `json:"metadata"`
}

const (
	formatVersion = 1
	// typedVersion is that of an entry with a GroupType, which an earlier release would undo as a consumer group's.
	typedVersion = 2
)

// envelope is an entry's file. The checksum covers the bytes of Entry, because
// one wrong digit would send an undo to the wrong offset.
type envelope struct {
	Version int             `json:"version"`
	CRC32   uint32          `json:"crc32"`
	Entry   json.RawMessage `json:"entry"`
}

func encode(e *Entry) ([]byte, error) {
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	version := formatVersion
	if e.GroupType != "" {
		version = typedVersion
	}
	data, err := json.Marshal(envelope{version, crc32.ChecksumIEEE(body), body})
	return append(data, '\n'), err
}

func decode(data []byte) (Entry, error) {
	var file envelope
	err := json.Unmarshal(data, &file)
	switch {
	case file.Version > typedVersion:
		return Entry{}, tooNew(file.Version, typedVersion)
	case err != nil:
		return Entry{}, fmt.Errorf("it is damaged: %w", err)
	case file.Version < 1 || file.CRC32 != crc32.ChecksumIEEE(file.Entry):
		return Entry{}, errors.New("it is damaged: its checksum does not match")
	}
	var e Entry
	if err := json.Unmarshal(file.Entry, &e); err != nil {
		return Entry{}, fmt.Errorf("it is damaged: %w", err)
	}
	return e, nil
}

func tooNew(version, newest int) error {
	return fmt.Errorf("it has format version %d and this Tidemark reads up to %d: use a newer Tidemark", version, newest)
}
