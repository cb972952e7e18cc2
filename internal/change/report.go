package change

import (
	"slices"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text/verbatim"
)

// The statuses of a plan that did not reach the journal.
const (
	Planned journal.Status = "planned"
	Refused journal.Status = "refused"
)

// Report is a plan and what became of it, as JSON shows it. Unknown is null.
type Report struct {
	ID           *int              `json:"id"`
	Batch        *int              `json:"batch"`
	Group        string            `json:"group"`
	Cluster      string            `json:"cluster,omitempty"` // its name in tidemark.yaml
	ClusterID    string            `json:"cluster_id"`
	Action       string            `json:"action"`
	Summary      string            `json:"summary"`
	Reason       string            `json:"reason,omitempty"`
	Status       journal.Status    `json:"status"`
	Error        *string           `json:"error"`
	CreatesGroup bool              `json:"creates_group"`
	DeletesGroup bool              `json:"deletes_group"`
	Replayed     *int64            `json:"replayed"` // the sum of the partitions where it is known
	Skipped      *int64            `json:"skipped"`
	Notes        []string          `json:"notes"`
	Risks        []string          `json:"risks"`
	Partitions   []PartitionReport `json:"partitions"`
	AsOf         *Recalled         `json:"as_of,omitempty"`
	IdleSince    *time.Time        `json:"idle_since,omitempty"`
}

// Subject names the group, and its cluster if that has a name.
func (r Report) Subject() string {
	if r.Cluster == "" {
		return r.Group
	}
	return r.Group + " on cluster " + r.Cluster
}

// PartitionReport is one step of a Report.
type PartitionReport struct {
	Move
	OldTime       *time.Time     `json:"old_time"`
	NewTime       *time.Time     `json:"new_time"`
	LogStart      *int64         `json:"log_start"`
	HighWatermark *int64         `json:"high_watermark"`
	Replayed      *int64         `json:"replayed"`
	Skipped       *int64         `json:"skipped"`
	Notes         []string       `json:"notes"`
	Status        journal.Status `json:"status"`
	Error         *string        `json:"error"`
	// With as_of: when the group had made the commit, and whether it surely still held.
	CommittedAt *time.Time `json:"committed_at,omitempty"`
	Certain     *bool      `json:"certain,omitempty"`
	*Translated
}

// Move is a partition's commit before and after. Null is no commit.
type Move struct {
	Topic       string           `json:"topic"`
	Partition   int32            `json:"partition"`
	OldOffset   *int64           `json:"old_offset"`
	NewOffset   *int64           `json:"new_offset"`
	OldMetadata *verbatim.String `json:"old_metadata"`
	NewMetadata *verbatim.String `json:"new_metadata"`
}

// PastMove describes a partition of a journal entry.
func PastMove(p journal.Partition) Move {
	before, after := commitsOf(p)
	return newMove(Partition{Topic: p.Topic, ID: p.Partition}, before, after)
}

func newMove(p Partition, before, after *cluster.Commit) Move {
	m := Move{Topic: p.Topic, Partition: p.ID}
	if before != nil {
		m.OldOffset, m.OldMetadata = new(before.Offset), new(verbatim.String(before.Metadata))
	}
	if after != nil {
		m.NewOffset, m.NewMetadata = new(after.Offset), new(verbatim.String(after.Metadata))
	}
	return m
}

// Name returns topic:partition.
func (m Move) Name() string { return Partition{Topic: m.Topic, ID: m.Partition}.String() }

// Report describes the plan with what Apply returned. For a dry run, pass no
// result and the plan's Refusal.
func (p *Plan) Report(result *Result, err error) Report {
	r := Report{
		Group: p.found.name, Cluster: p.clusterName, ClusterID: p.clusterID, Action: p.action, Summary: p.summary, Reason: p.request.Reason,
		Status: Planned, Error: errorText(err), CreatesGroup: p.createsGroup(), DeletesGroup: p.deletesGroup,
		Notes: append([]string{}, slices.Concat(p.notes, p.warnings)...), Risks: append([]string{}, p.risks...), Partitions: make([]PartitionReport, 0, len(p.steps)),
	}
	r.AsOf, r.IdleSince = clone(p.recalled), knownTime(p.idleSince)
	if result != nil {
		r.ID, r.Batch, r.Status = &result.ID, &result.Batch, result.Status
		for _, warning := range result.Warnings() {
			r.Notes = append(r.Notes, "Warning: "+warning+".")
		}
	} else if err != nil {
		r.Status = Refused
	}
	var replayed, skipped int64
	for i, s := range p.steps {
		row := s.report(r.Status)
		if result != nil {
			row.Status, row.Error = result.Outcomes[i].Status, errorText(result.Outcomes[i].Err)
		}
		if row.Replayed != nil {
			replayed, skipped = replayed+*row.Replayed, skipped+*row.Skipped
			r.Replayed, r.Skipped = &replayed, &skipped
		}
		r.Partitions = append(r.Partitions, row)
	}
	return r
}

func (s Step) report(status journal.Status) PartitionReport {
	r := PartitionReport{
		Move:    newMove(s.Partition, s.Old, s.New),
		OldTime: knownTime(s.OldTime), NewTime: knownTime(s.NewTime),
		Notes: append([]string{}, s.Notes()...), Status: status, Translated: clone(s.Translated),
	}
	if !s.CommittedAt.IsZero() {
		r.CommittedAt, r.Certain = knownTime(s.CommittedAt), new(!s.Uncertain)
	}
	if s.Log != nil {
		r.LogStart, r.HighWatermark = new(s.Log.Start), new(s.Log.End)
	}
	if replayed, skipped, known := s.Distance(); known {
		r.Replayed, r.Skipped = &replayed, &skipped
	}
	return r
}

// knownTime also drops a time that RFC 3339 cannot write, such as nanoseconds
// that a producer sent as milliseconds.
func knownTime(t time.Time) *time.Time {
	if t = t.UTC(); t.IsZero() || t.Year() > 9999 {
		return nil
	}
	return &t
}

func errorText(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}
