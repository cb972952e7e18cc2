package metrics

import (
	"cmp"
	"math"
	"strconv"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
)

type partitionFamily struct {
	family
	value func(*monitor.Partition) float64
}

func (x *scrape) eachPartition(first []byte, families ...partitionFamily) {
	if x.TotalsOnly {
		return
	}
	labels := append([]byte{}, first...)
	for _, f := range families {
		x.begin(f.family)
		for i := range x.snapshot.Partitions {
			p := &x.snapshot.Partitions[i]
			labels = appendPartition(appendLabel(labels[:len(first)], "topic", p.Topic), p.ID)
			x.series(labels, f.value(p))
		}
	}
}

func highWatermark(p *monitor.Partition) float64 {
	if p.Bounds == nil {
		return unknown
	}
	return float64(p.Bounds.HighWatermark)
}

func logStart(p *monitor.Partition) float64 {
	if p.Bounds == nil {
		return unknown
	}
	return float64(p.Bounds.Start)
}

// minusOneUncommitted is kafka_exporter's mark for a partition with no commit.
func minusOneUncommitted(value func(*lag.Row) float64) func(*lag.Row) float64 {
	return func(r *lag.Row) float64 {
		if r.Committed == nil {
			return -1
		}
		return value(r)
	}
}

// kafkaExporter writes what it can at once, and adds the rest to the table.
func (x *scrape) kafkaExporter(t *table) {
	s := x.snapshot
	x.single(family{"kafka_brokers", "Brokers in the cluster."}, nil, only(s.Reachable, float64(len(s.Brokers))))
	x.begin(family{"kafka_broker_info", "Always 1, with a broker's id and address."})
	for _, b := range s.Brokers {
		x.series(appendLabel(appendLabel(nil, "id", strconv.Itoa(int(b.ID))), "address", b.Addr()), 1)
	}
	x.begin(family{"kafka_topic_partitions", "Partitions of the topic."})
	first := 0
	for i, p := range s.Partitions {
		if i+1 == len(s.Partitions) || s.Partitions[i+1].Topic != p.Topic {
			x.series(appendLabel(nil, "topic", p.Topic), float64(i+1-first))
			first = i + 1
		}
	}
	x.eachPartition(nil,
		partitionFamily{family{"kafka_topic_partition_current_offset", "The high watermark."}, highWatermark},
		partitionFamily{family{"kafka_topic_partition_oldest_offset", "The log start."}, logStart},
		partitionFamily{family{"kafka_topic_partition_leader", "The id of the leader."},
			func(p *monitor.Partition) float64 { return only(p.Leader >= 0, float64(p.Leader)) }},
		partitionFamily{family{"kafka_topic_partition_leader_is_preferred", "1 if the first replica leads."},
			func(p *monitor.Partition) float64 { return truth(len(p.Replicas) > 0 && p.Replicas[0] == p.Leader) }},
		partitionFamily{family{"kafka_topic_partition_replicas", "Replicas of the partition."},
			func(p *monitor.Partition) float64 { return float64(len(p.Replicas)) }},
		partitionFamily{family{"kafka_topic_partition_in_sync_replica", "Replicas that are in sync."},
			func(p *monitor.Partition) float64 { return float64(len(p.InSync)) }},
		partitionFamily{family{"kafka_topic_partition_under_replicated_partition", "1 if a replica is not in sync."},
			func(p *monitor.Partition) float64 { return truth(len(p.InSync) < len(p.Replicas)) }},
	)

	l := labeller{group: func(labels []byte, name string) []byte { return appendLabel(labels, "consumergroup", name) }}
	x.eachGroup(groupFamily{family{"kafka_consumergroup_members", "Members of the group."}, members}, l.group)
	t.topics = append(t.topics,
		column{family: family{"kafka_consumergroup_current_offset_sum", "The sum of the group's commits on the topic."}, labels: l, value: rowCommitted, fold: sum},
		column{family: family{"kafka_consumergroup_lag_sum", "The group's lag on the topic."}, labels: l, value: rowLag, fold: sum, spoils: lag.Row.LacksLag})
	t.rows = append(t.rows,
		column{family: family{"kafka_consumergroup_current_offset", "The group's commit, or -1."}, labels: l, value: minusOneUncommitted(rowCommitted)},
		column{family: family{"kafka_consumergroup_lag", "The group's lag, or -1 with no commit."}, labels: l, value: minusOneUncommitted(rowLag)})
}

// flooredLag is never negative, as kafka-lag-exporter's is not.
func flooredLag(r *lag.Row) float64 { return math.Max(rowLag(r), 0) }

func (x *scrape) kafkaLagExporter(t *table) {
	s := x.snapshot
	name := appendLabel(nil, "cluster_name", cmp.Or(x.ClusterName, s.ClusterID))
	x.single(family{"kafka_consumergroup_poll_time_ms", "Time that the last sample took."}, name, only(s.Reachable, float64(s.Took.Milliseconds())))
	x.eachPartition(name,
		partitionFamily{family{"kafka_partition_latest_offset", "The high watermark."}, highWatermark},
		partitionFamily{family{"kafka_partition_earliest_offset", "The log start."}, logStart})

	l := labeller{member: true, group: func(labels []byte, group string) []byte { return groupLabel(append(labels, name...), group) }}
	t.groups = append(t.groups,
		column{family: family{"kafka_consumergroup_group_max_lag", "The group's largest lag."}, labels: l, value: flooredLag, fold: math.Max, spoils: lag.Row.LacksLag},
		column{family: family{"kafka_consumergroup_group_max_lag_seconds", "The group's largest time lag."}, labels: l, value: rowTimeLag, fold: math.Max, spoils: lag.Row.LacksTimeLag},
		column{family: family{"kafka_consumergroup_group_sum_lag", "The group's lag."}, labels: l, value: flooredLag, fold: sum, spoils: lag.Row.LacksLag})
	t.topics = append(t.topics,
		column{family: family{"kafka_consumergroup_group_topic_sum_lag", "The group's lag on the topic."}, labels: l, value: flooredLag, fold: sum, spoils: lag.Row.LacksLag})
	t.rows = append(t.rows,
		column{family: family{"kafka_consumergroup_group_offset", "The group's commit."}, labels: l, value: rowCommitted},
		column{family: family{"kafka_consumergroup_group_lag", "The group's lag on the partition."}, labels: l, value: flooredLag},
		column{family: family{"kafka_consumergroup_group_lag_seconds", "The group's time lag on the partition."}, labels: l, value: rowTimeLag})
}
