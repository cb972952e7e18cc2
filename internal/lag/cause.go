package lag

import (
	"encoding/json"
	"slices"
)

// Cause tells apart the troubles that share a verdict and need different advice.
type Cause uint8

// The causes.
const (
	NoCause Cause = iota

	// Of at_risk.
	RetentionByTime
	RetentionBySize
	Tombstones // the cleaner may remove deletes that it has not read

	// Of stuck.
	OwnerStands  // a record or the consumer itself may be at fault
	PoisonRecord // the owner goes on with its other partitions
	OwnerHangs   // the owner stands on several partitions at once
	NeverCommits // records arrive on a partition where the owner has never committed

	// Of stuck and rebalancing.
	CrashLoop // one owner after another stands at the same commit

	// Of rebalancing.
	RebalanceStorm
	HeldInRebalance

	// Of stopped.
	NoMembers
	Unowned // it has members, and none owns the partition

	// Of falling_behind.
	HotPartition
	SlowMember      // the late partitions are all one member's, and the others keep up
	TooFewConsumers // some member has several partitions
	SlowConsumers   // each partition has a member to itself
)

var causeNames = [...]string{
	RetentionByTime: "retention_ms", RetentionBySize: "retention_bytes", Tombstones: "tombstones",
	OwnerStands: "owner_stands", PoisonRecord: "poison_record", OwnerHangs: "owner_hangs", NeverCommits: "never_commits",
	CrashLoop: "crash_loop", RebalanceStorm: "rebalance_storm", HeldInRebalance: "held_in_rebalance",
	NoMembers: "no_members", Unowned: "unowned",
	HotPartition: "hot_partition", SlowMember: "slow_member", TooFewConsumers: "too_few_consumers", SlowConsumers: "slow_consumers",
}

// String is empty for NoCause.
func (c Cause) String() string { return causeNames[c] }

// MarshalJSON writes the cause's name, or null.
func (c Cause) MarshalJSON() ([]byte, error) { return json.Marshal(nonEmpty(c.String())) }

// UnmarshalJSON takes a name that only a later release knows as no cause.
func (c *Cause) UnmarshalJSON(data []byte) error {
	var name string
	err := json.Unmarshal(data, &name)
	*c = Cause(max(slices.Index(causeNames[:], name), 0))
	return err
}

// hotFactor is how many times the others' records make a partition hot.
const hotFactor = 2.5

// refineCause looks beyond the worst row, at what the group's other rows are doing.
func (j *evaluation) refineCause(g *Group, worst int) {
	switch owner := j.Positions[worst].Owner; {
	case g.Cause == OwnerStands:
		g.Cause = j.whyStuck(g, owner)
	case g.Verdict == FallingBehind:
		g.Cause = j.whyFallingBehind(g, worst)
	}
}

func (j *evaluation) whyStuck(g *Group, owner *Member) Cause {
	stood, standing, going := j.watchOf(worstIndex(g.Rows)).still, 0, 0
	for i := range j.Positions {
		switch w := j.watchOf(i); {
		case j.Positions[i].Owner != owner:
		case g.Rows[i].Verdict == Stuck:
			standing++
		case j.moving(w) && w.still < stood:
			going++
		case w.waiting == forRecords && w.waited >= j.stall && w.waited > 0:
			standing++
		}
	}
	switch {
	case going > 0:
		return PoisonRecord
	case standing > 1:
		return OwnerHangs
	}
	return OwnerStands
}

func (j *evaluation) whyFallingBehind(g *Group, worst int) Cause {
	owner := j.Positions[worst].Owner
	if j.shareOfOthers(g, worst) >= hotFactor {
		return HotPartition
	}
	if owner == nil {
		return NoCause
	}
	owned, onlyOwner, othersKeepUp := 0, true, false
	for i := range j.Positions {
		switch other := j.Positions[i].Owner; {
		case other == owner:
			owned++
		case g.Rows[i].Verdict >= Behind || j.watchOf(i).waited > j.allowance/2:
			onlyOwner = false
		case other != nil && g.Rows[i].ProduceRate > 0:
			othersKeepUp = true
		}
	}
	switch {
	case onlyOwner && othersKeepUp:
		return SlowMember
	case owned > 1 && g.IdleMembers() == 0:
		return TooFewConsumers
	}
	return SlowConsumers
}

// shareOfOthers is how many times more records a row gets than the other partitions of its topic do on average.
func (j *evaluation) shareOfOthers(g *Group, row int) float64 {
	var sum, others float64
	for i := range g.Rows {
		if i != row && g.Rows[i].Topic == g.Rows[row].Topic {
			sum, others = sum+g.Rows[i].ProduceRate, others+1
		}
	}
	if others == 0 || g.Rows[row].ProduceRate == 0 {
		return 0
	}
	return g.Rows[row].ProduceRate * others / sum
}

// IdleMembers counts the members that are known to own nothing.
func (g *Group) IdleMembers() (idle int) {
	for _, m := range g.Members {
		if !m.Opaque && !slices.ContainsFunc(m.Assignment, func(a Assignment) bool { return len(a.Partitions) > 0 }) {
			idle++
		}
	}
	return idle
}

// Load is one member's share of its group's work.
type Load struct {
	Member     *Member
	Partitions int
	// Unread is nil unless it is known on every partition.
	Unread *int64
	// ProduceRate and ConsumeRate are offsets a second; nil until the group has been read twice.
	ProduceRate, ConsumeRate *float64
	// Verdict is the worst of its rows'.
	Verdict Verdict
}

// Loads gives each member's load, in the order of Members. It needs the group's rows.
func (g *Group) Loads() []Load {
	if g.Share() {
		return g.sharedLoads()
	}
	loads, byID := make([]Load, len(g.Members)), make(map[string]*Load, len(g.Members))
	for i := range g.Members {
		loads[i], byID[g.Members[i].ID] = Load{Member: &g.Members[i], Verdict: OK, Unread: new(int64)}, &loads[i]
		if g.Trend.ProduceRate != nil {
			loads[i].ProduceRate, loads[i].ConsumeRate = new(float64), new(float64)
		}
	}
	for i := range g.Rows {
		r := &g.Rows[i]
		if r.MemberID == nil || byID[*r.MemberID] == nil {
			continue
		}
		l := byID[*r.MemberID]
		l.Partitions, l.Verdict = l.Partitions+1, max(l.Verdict, r.Verdict)
		if r.Unread == nil {
			l.Unread = nil
		} else if l.Unread != nil {
			*l.Unread += *r.Unread
		}
		if l.ProduceRate != nil {
			*l.ProduceRate, *l.ConsumeRate = *l.ProduceRate+r.ProduceRate, *l.ConsumeRate+r.ConsumeRate
		}
	}
	return loads
}
