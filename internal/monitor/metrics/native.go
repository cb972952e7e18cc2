package metrics

import (
	"math"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
)

func (x *scrape) monitorFamilies() {
	s := x.snapshot
	age, read := s.Age(x.Now())
	x.single(family{"tidemark_cluster_info", "Always 1, with the id of the cluster."}, appendLabel(nil, "cluster_id", s.ClusterID), only(s.ClusterID != "", 1))
	x.single(family{"tidemark_cluster_reachable", "1 if the last sample could read the cluster, and 0 if the monitor is blind."}, nil, truth(s.Reachable))
	x.single(family{"tidemark_snapshot_complete", "1 if the last sample read every group and its offsets."}, nil, truth(s.Complete))
	x.single(family{"tidemark_snapshot_age_seconds", "Time since the last sample that read the cluster began."}, nil, only(read, float64(age.Milliseconds())/1000))
	x.single(family{"tidemark_sample_duration_seconds", "Time that the last sample took."}, nil, only(s.Seq > 0, float64(s.Took.Microseconds())/1e6))
	x.single(family{"tidemark_samples_total", "Samples tried since the start."}, nil, float64(s.Seq))
	x.single(family{"tidemark_history_writable", "0 if the last sample could not be written to disk."}, nil, truth(!s.Unsaved))

	verdicts := map[lag.Verdict]float64{}
	for _, g := range s.Groups {
		verdicts[g.Verdict]++
	}
	x.begin(family{"tidemark_groups", "Groups with each verdict."})
	for _, v := range lag.Verdicts() {
		x.series(appendLabel(nil, "verdict", v.String()), only(s.Reachable || verdicts[v] > 0, verdicts[v]))
	}
	x.expiryFamilies()
	x.deliveryFamilies()
}

// expiryFamilies names only groups whose offsets surely expired, so that one which
// was deleted leaves no series behind.
func (x *scrape) expiryFamilies() {
	doubtful := 0.0
	x.begin(family{"tidemark_group_offsets_expired", "1 for a day after a group's offsets expired with a backlog, or until it commits again."})
	for _, e := range x.snapshot.Expired {
		if x.snapshot.Ignores(e.Group) {
			continue
		}
		x.series(groupLabel(nil, e.Group), only(e.Certain, 1))
		doubtful += truth(!e.Certain)
	}
	x.single(family{"tidemark_groups_offsets_gone", "Groups whose offsets either expired or were deleted, with a backlog, in the last day."}, nil, doubtful)
}

func (x *scrape) deliveryFamilies() {
	if x.Deliveries == nil {
		return
	}
	routes := x.Deliveries()
	x.begin(family{"tidemark_alerts_waiting", "Alerts that a route has yet to deliver."})
	for _, r := range routes {
		x.series(appendLabel(nil, "route", r.Route), float64(r.Waiting))
	}
	x.begin(family{"tidemark_alert_delivery_failures_total", "Failed tries at delivering alerts."})
	for _, r := range routes {
		x.series(appendLabel(nil, "route", r.Route), float64(r.Failures))
	}
	x.begin(family{"tidemark_alerts_dropped_total", "Alerts that a route has given up on."})
	for _, r := range routes {
		x.series(appendLabel(nil, "route", r.Route), float64(r.Dropped))
	}
}

func groupLabel(labels []byte, name string) []byte { return appendLabel(labels, "group", name) }

type groupFamily struct {
	family
	value func(*monitor.Group) float64
}

var groupFamilies = []groupFamily{
	{family{"tidemark_group_readable", "0 if any of the group could not be read, so that its totals may be too low."},
		func(g *monitor.Group) float64 { return truth(!g.Unreadable) }},
	{family{"tidemark_group_members", "Members of the group."}, members},
	{family{"tidemark_group_lag_offsets", "High watermarks less commits, as Kafka's tool gives it."},
		func(g *monitor.Group) float64 { return known(g.Lag) }},
	{family{"tidemark_group_unread_records", "Records that a read_committed consumer would still receive."},
		func(g *monitor.Group) float64 { return known(g.Unread) }},
	{family{"tidemark_group_unread_exact", "0 if the unread records are an upper bound."},
		func(g *monitor.Group) float64 { return only(g.Unread != nil, truth(g.UnreadExact)) }},
	{family{"tidemark_group_time_lag_seconds", "Age of the oldest unread record."},
		func(g *monitor.Group) float64 { return known(g.TimeLag) }},
	{family{"tidemark_group_time_lag_exact", "0 if the time lag is an estimate."},
		func(g *monitor.Group) float64 { return only(g.TimeLag != nil, truth(g.TimeLagExact)) }},
	{family{"tidemark_group_unread_deleted_offsets", "Offsets past the group's commits that retention has deleted."},
		func(g *monitor.Group) float64 { return known(g.Lost) }},
	{family{"tidemark_group_lost_offsets_total", "Offsets that retention was seen to delete before the group read them."},
		func(g *monitor.Group) float64 { return float64(g.LostTotal) }},
	{family{"tidemark_group_skipped_offsets_total", "Offsets in the log that the group was seen to pass over, other than by a change in the journal."},
		func(g *monitor.Group) float64 { return float64(g.SkippedTotal) }},
	{family{"tidemark_group_maybe_skipped_offsets_total", "Offsets that the group passed over or lost, unless it read them very quickly."},
		func(g *monitor.Group) float64 { return float64(g.MaybeSkippedTotal) }},
	{family{"tidemark_group_produce_rate", "Offsets a second added to the group's partitions."},
		func(g *monitor.Group) float64 { return known(g.ProduceRate) }},
	{family{"tidemark_group_consume_rate", "Offsets a second by which the group's commits advance."},
		func(g *monitor.Group) float64 { return known(g.ConsumeRate) }},
	{family{"tidemark_group_estimated_catch_up_seconds", "Time until the group catches up at the present rates."},
		func(g *monitor.Group) float64 { return known(g.CatchUp) }},
	{family{"tidemark_group_estimated_size_retention_used_ratio", "The largest share of retention.bytes that a backlog of the group fills."},
		func(g *monitor.Group) float64 {
			return forecast(g, func(f *lag.Forecast) float64 { return f.Used })
		}},
	{family{"tidemark_group_estimated_size_loss_timestamp_seconds", "When retention.bytes could delete unread records, if the group reads no further."},
		func(g *monitor.Group) float64 {
			return forecast(g, func(f *lag.Forecast) float64 { return timestamp(f.At) })
		}},
	{family{"tidemark_group_offsets_expire_timestamp_seconds", "When the broker may forget the group's commits."},
		func(g *monitor.Group) float64 { return timestamp(g.OffsetsExpireAt) }},
	{family{"tidemark_group_offsets_expire_exact", "0 if the time of expiry is an estimate."},
		func(g *monitor.Group) float64 { return only(g.OffsetsExpireAt != nil, truth(g.OffsetsExpireExact)) }},
}

func members(g *monitor.Group) float64 { return only(g.Members != nil, float64(len(g.Members))) }

func forecast(g *monitor.Group, value func(*lag.Forecast) float64) float64 {
	if g.SizeLoss == nil {
		return unknown
	}
	return value(g.SizeLoss)
}

func (x *scrape) groupFamilies() {
	var labels []byte
	x.begin(family{"tidemark_group_verdict", "Always 1, with the group's verdict."})
	for _, g := range x.snapshot.Groups {
		labels = appendLabel(groupLabel(labels[:0], g.Name), "verdict", g.Verdict.String())
		x.series(labels, 1)
	}
	for _, f := range groupFamilies {
		x.eachGroup(f, groupLabel)
	}
}

func (x *scrape) eachGroup(f groupFamily, label func([]byte, string) []byte) {
	var labels []byte
	x.begin(f.family)
	for _, g := range x.snapshot.Groups {
		labels = label(labels[:0], g.Name)
		x.series(labels, f.value(g))
	}
}

func rowCommitted(r *lag.Row) float64 { return known(r.Committed) }
func rowLag(r *lag.Row) float64       { return known(r.Lag) }
func rowUnread(r *lag.Row) float64    { return known(r.Unread) }
func rowTimeLag(r *lag.Row) float64   { return known(r.TimeLag) }
func rowLossAt(r *lag.Row) float64    { return timestamp(r.LossAt) }

func nativeTable() table {
	l := labeller{group: groupLabel}
	return table{
		groups: []column{
			{family: family{"tidemark_group_loss_timestamp_seconds", "When retention.ms may first delete a record that the group has not read."}, labels: l, value: rowLossAt, fold: math.Min},
		},
		topics: []column{
			{family: family{"tidemark_group_topic_lag_offsets", "The group's lag on one topic."}, labels: l, value: rowLag, fold: sum},
			{family: family{"tidemark_group_topic_unread_records", "The group's unread records on one topic."}, labels: l, value: rowUnread, fold: sum},
			{family: family{"tidemark_group_topic_time_lag_seconds", "The group's time lag on one topic."}, labels: l, value: rowTimeLag, fold: math.Max},
		},
		rows: []column{
			{family: family{"tidemark_group_partition_committed_offset", "The next offset that the group would read."}, labels: l, value: rowCommitted},
			{family: family{"tidemark_group_partition_lag_offsets", "The group's lag on one partition."}, labels: l, value: rowLag},
			{family: family{"tidemark_group_partition_unread_records", "The group's unread records on one partition."}, labels: l, value: rowUnread},
			{family: family{"tidemark_group_partition_time_lag_seconds", "The group's time lag on one partition."}, labels: l, value: rowTimeLag},
		},
	}
}
