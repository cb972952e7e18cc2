package lag

import (
	"math"
	"time"
)

// Trend is where a group is heading, by estimate. Unknown is nil.
type Trend struct {
	Rates
	Outlook
}

// Rates are offsets a second on a group's partitions, over about a minute.
type Rates struct {
	ProduceRate *float64 `json:"produce_rate"`
	ConsumeRate *float64 `json:"consume_rate"`
	// CatchUp follows from the rates. It is nil if the group is not gaining.
	CatchUp *Seconds `json:"catch_up_seconds"`
}

// Outlook is what the broker may delete next.
type Outlook struct {
	// OffsetsExpireExact is false if the group's OffsetsExpireAt is an estimate, or nil.
	OffsetsExpireExact bool `json:"offsets_expire_exact"`
	// SizeLoss is for the partition on which retention.bytes is closest behind it.
	SizeLoss *Forecast `json:"size_loss_forecast"`
}

// Forecast estimates when size retention could reach a group's oldest unread
// record, if the group reads no further.
type Forecast struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Used is the share of retention.bytes that its backlog fills.
	Used float64 `json:"retention_used"`
	// At is nil while nothing is being produced.
	At *time.Time `json:"estimated_loss_at"`
}

const longestForecast = 10 * 365 * 24 * time.Hour

// caughtUp reports whether nothing is unread, and no row's count is missing.
func (g *Group) caughtUp() bool {
	for i := range g.Rows {
		if unread := g.Rows[i].Unread; unread == nil || *unread > 0 {
			return false
		}
	}
	return true
}

func (j *evaluation) addRates(g *Group) {
	if g.Lag == nil {
		return
	}
	t := &g.Trend
	if g.TimeLag != nil && !g.Unreadable && g.Verdict != Blocked && g.caughtUp() {
		t.CatchUp = new(Seconds(0))
	}
	if j.pace == nil {
		return
	}
	t.ProduceRate, t.ConsumeRate = new(round(j.pace.produce)), new(round(j.pace.consume))
	// A small gain may be only the timing of commits. A group that stands on one partition never
	// catches up, whatever the others do.
	least := j.pace.consume / 4
	if g.Verdict >= Behind {
		least = j.pace.consume / 10
	}
	if gain := j.pace.consume - j.pace.produce; t.CatchUp == nil && gain > least && !g.Unreadable && (g.Verdict < FallingBehind || g.Verdict > PastEnd) {
		t.CatchUp = new(Seconds(math.Ceil(j.offsetsLeft() / gain)))
	}
}

// offsetsLeft counts offsets, and not records, as the rates do.
func (g *GroupState) offsetsLeft() (offsets float64) {
	for i := range g.Positions {
		if p := &g.Positions[i]; p.Committed != NoCommit {
			offsets += float64(max(p.Log.HighWatermark-p.Next(), 0))
		}
	}
	return offsets
}

// addForecast finds the row whose backlog fills most of retention.bytes.
func (j *evaluation) addForecast(g *Group) {
	fullest := 0
	for i := range g.Rows {
		if g.Rows[i].filled > g.Rows[fullest].filled {
			fullest = i
		}
	}
	if len(g.Rows) == 0 || g.Rows[fullest].filled <= 0 {
		return
	}
	r := &g.Rows[fullest]
	g.Trend.SizeLoss = &Forecast{Topic: r.Topic, Partition: r.Partition, Used: round(r.filled)}
	if wait, known := j.untilFull(&j.Positions[fullest], r); known {
		g.Trend.SizeLoss.At = new(j.ReadAt.Add(wait).UTC().Truncate(time.Second))
	}
}

// untilFull is the time until a row's backlog fills retention.bytes, at its log's recent pace.
func (j *evaluation) untilFull(p *Position, r *Row) (wait time.Duration, known bool) {
	left := max(1-r.filled, 0) * p.Log.Capacity
	if left == 0 {
		return 0, true
	}
	rate := r.ProduceRate
	if left >= rate*longestForecast.Seconds() {
		return 0, false
	}
	return Seconds(left / rate).Duration(), true
}

func round(x float64) float64 { return math.Round(x*1000) / 1000 }
