package lag

import (
	"cmp"
	"slices"
	"time"
)

// Report is the figures and verdicts, in their JSON shape. Unknown is nil.
type Report struct {
	Groups []Group  `json:"groups"`
	Errors []string `json:"errors"`
}

// Group sums its known rows, and has the worst verdict of theirs and its own.
type Group struct {
	Name            string     `json:"group"`
	Type            *string    `json:"type"`
	State           *string    `json:"state"`
	Members         []Member   `json:"members"`
	Verdict         Verdict    `json:"verdict"`
	Reason          string     `json:"reason"`
	Cause           Cause      `json:"cause"`
	Lag             *int64     `json:"lag"`
	Unread          *int64     `json:"unread"`
	UnreadExact     bool       `json:"unread_exact"`
	Lost            *int64     `json:"lost"`
	TimeLag         *Seconds   `json:"time_lag_seconds"`
	TimeLagExact    bool       `json:"time_lag_exact"`
	TimeLagMin      *Seconds   `json:"time_lag_min_seconds"`
	TimeLagMax      *Seconds   `json:"time_lag_max_seconds"`
	Waited          *Seconds   `json:"waited_seconds"`
	LastCommitAt    *time.Time `json:"last_commit_at"`
	CommitInterval  *Seconds   `json:"commit_interval_seconds"`
	OffsetsExpireAt *time.Time `json:"offsets_expire_at"`
	Ignored         bool       `json:"ignored"`
	Rows            []Row      `json:"partitions"`

	// Policy is what it was judged by.
	Policy Policy `json:"-"`
	// Allowance is how long its records may wait: the policy's limit, or more if it commits seldom.
	Allowance  time.Duration `json:"-"`
	Rebalances Rebalances    `json:"-"`
	// Unreadable is set if its members, its commits or any row could not be read.
	Unreadable bool `json:"-"`
	// Provisional is set if it is late, and has not yet been watched for a window.
	Provisional bool `json:"-"`
	// Trend is in the monitor's JSON alone, as one reading cannot tell most of it.
	Trend Trend `json:"-"`

	// urgency is greater the sooner a row at risk may lose records. It outlives Rows, which the monitor drops.
	urgency *int64
	// unwatched is set if watching it for a window may change its verdict.
	unwatched bool
}

// Row is a group's figures on one partition.
type Row struct {
	Topic         string     `json:"topic"`
	Partition     int32      `json:"partition"`
	Committed     *int64     `json:"committed"`
	LogStart      *int64     `json:"log_start"`
	LastStable    *int64     `json:"last_stable"`
	HighWatermark *int64     `json:"high_watermark"`
	Lag           *int64     `json:"lag"`
	Unread        *int64     `json:"unread"`
	UnreadExact   bool       `json:"unread_exact"`
	Lost          *int64     `json:"lost"`
	TimeLag       *Seconds   `json:"time_lag_seconds"`
	TimeLagExact  bool       `json:"time_lag_exact"`
	TimeLagMin    *Seconds   `json:"time_lag_min_seconds"`
	TimeLagMax    *Seconds   `json:"time_lag_max_seconds"`
	Waited        *Seconds   `json:"waited_seconds"`
	LossAt        *time.Time `json:"loss_at"`
	Verdict       Verdict    `json:"verdict"`
	MemberID      *string    `json:"member_id"`
	ClientID      *string    `json:"client_id"`
	Host          *string    `json:"host"`
	Error         *string    `json:"error"`

	Cause Cause `json:"-"`
	// ProduceRate and ConsumeRate are offsets a second, and mean nothing while its group's rates are nil.
	ProduceRate, ConsumeRate float64 `json:"-"`
	// wait is how long it has waited, by the evidence that it was judged on.
	wait time.Duration
	// filled is the share of retention.bytes that its backlog takes; 0 if not known.
	filled float64
}

// Seconds is a duration as JSON shows it.
type Seconds float64

// Duration converts s back.
func (s Seconds) Duration() time.Duration {
	return time.Duration(float64(s) * float64(time.Second)).Round(time.Millisecond)
}

// Worst returns the row that is most in trouble, or nil if there are no rows.
func (g *Group) Worst() *Row {
	if len(g.Rows) == 0 {
		return nil
	}
	return &g.Rows[worstIndex(g.Rows)]
}

func worstIndex(rows []Row) int {
	worst := 0
	for i := range rows {
		a, b := &rows[i], &rows[worst]
		if cmp.Or(cmp.Compare(a.Verdict, b.Verdict), compareKnown(a.Lost, b.Lost), compareRisk(a, b), cmp.Compare(a.wait, b.wait), compareKnown(a.TimeLag, b.TimeLag)) > 0 {
			worst = i
		}
	}
	return worst
}

// compareRisk ranks the earlier loss worse, among rows at risk.
func compareRisk(a, b *Row) int {
	switch {
	case a.Verdict != AtRisk || b.Verdict != AtRisk:
		return 0
	case a.Cause == b.Cause && a.Cause != RetentionBySize:
		return b.LossAt.Compare(*a.LossAt)
	}
	return cmp.Or(cmp.Compare(b.Cause, a.Cause), cmp.Compare(a.filled, b.filled))
}

// Update takes over the groups and errors of a later report on some of the groups.
func (r *Report) Update(later Report) {
	byName := make(map[string]*Group, len(later.Groups))
	for i := range later.Groups {
		byName[later.Groups[i].Name] = &later.Groups[i]
	}
	for i := range r.Groups {
		if g := byName[r.Groups[i].Name]; g != nil {
			r.Groups[i] = *g
		}
	}
	r.Errors = append(r.Errors, later.Errors...)
}

// SortWorstFirst orders the groups as WorstFirst does.
func (r *Report) SortWorstFirst() {
	slices.SortFunc(r.Groups, func(a, b Group) int { return WorstFirst(&a, &b) })
}

// WorstFirst orders groups by verdict, then by time lag: how long records have
// waited says more than how many there are. Among groups at risk, the nearest
// loss comes first.
func WorstFirst(a, b *Group) int {
	sooner := 0
	if a.Verdict == AtRisk && b.Verdict == AtRisk {
		sooner = compareKnown(b.urgency, a.urgency)
	}
	return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), sooner, compareKnown(b.TimeLag, a.TimeLag),
		compareKnown(b.Unread, a.Unread), cmp.Compare(a.Name, b.Name))
}

// compareKnown puts unknown below every figure.
func compareKnown[T cmp.Ordered](a, b *T) int {
	switch {
	case a != nil && b != nil:
		return cmp.Compare(*a, *b)
	case a != nil:
		return 1
	case b != nil:
		return -1
	}
	return 0
}
