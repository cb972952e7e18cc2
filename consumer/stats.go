package consumer

import (
	"encoding/json"
	"maps"
)

// Stats is a snapshot of the consumer, taken as it is delivered. Its JSON has
// librdkafka's names, units and sentinels: an unknown offset is [NoOffset],
// and an unknown lag, epoch or broker is -1.
type Stats struct {
	Name     string `json:"name"`
	ClientID string `json:"client_id"`
	Type     string `json:"type"`   // always "consumer"
	TS       int64  `json:"ts"`     // a monotonic clock, in microseconds
	Time     int64  `json:"time"`   // seconds since 1970
	Age      int64  `json:"age"`    // microseconds since New
	ReplyQ   int    `json:"replyq"` // events that wait, not counting records

	Tx         int64 `json:"tx"` // requests
	TxBytes    int64 `json:"tx_bytes"`
	Rx         int64 `json:"rx"` // responses
	RxBytes    int64 `json:"rx_bytes"`
	RxMsgs     int64 `json:"rxmsgs"`      // records fetched
	RxMsgBytes int64 `json:"rxmsg_bytes"` // their keys and values

	Brokers map[string]BrokerStats `json:"brokers"`
	Topics  map[string]TopicStats  `json:"topics"`
	Group   *GroupStats            `json:"cgrp,omitempty"` // nil without a group
}

// BrokerStats counts the traffic with one broker.
type BrokerStats struct {
	Name        string `json:"name"`
	NodeID      int32  `json:"nodeid"`
	NodeName    string `json:"nodename"` // host and port
	Source      string `json:"source"`   // "configured" or "learned"
	State       string `json:"state"`    // "UP" while a connection is open, else "DOWN"
	Tx          int64  `json:"tx"`
	TxBytes     int64  `json:"txbytes"`
	TxErrs      int64  `json:"txerrs"`
	Rx          int64  `json:"rx"`
	RxBytes     int64  `json:"rxbytes"`
	RxErrs      int64  `json:"rxerrs"`
	Connects    int64  `json:"connects"`
	Disconnects int64  `json:"disconnects"`
}

// GroupStats describes the consumer's place in its group.
type GroupStats struct {
	State           string `json:"state"`         // "up" once it has a member id, else "query-coord"
	StateAge        int64  `json:"stateage"`      // milliseconds
	JoinState       string `json:"join_state"`    // "steady", "wait-join" or "wait-unassign-to-complete"
	RebalanceAge    int64  `json:"rebalance_age"` // milliseconds since the assignment changed
	RebalanceCount  int    `json:"rebalance_cnt"` // how often it has
	RebalanceReason string `json:"rebalance_reason"`
	AssignmentSize  int    `json:"assignment_size"`

	// These are not in librdkafka.
	MemberID   string             `json:"member_id"`
	Assignment map[string][]int32 `json:"assignment"`
}

// TopicStats holds the partitions of one topic that are assigned now.
type TopicStats struct {
	Topic       string                   `json:"topic"`
	Age         int64                    `json:"age"`          // milliseconds since New
	MetadataAge int64                    `json:"metadata_age"` // milliseconds since a broker last described topics
	Partitions  map[int32]PartitionStats `json:"partitions"`
}

// PartitionStats says where the consumer stands in one partition.
type PartitionStats struct {
	Partition   int32  `json:"partition"`
	Broker      int32  `json:"broker"` // the same as Leader
	Leader      int32  `json:"leader"`
	LeaderEpoch int32  `json:"leader_epoch"`
	Desired     bool   `json:"desired"`
	Unknown     bool   `json:"unknown"`     // no leader is known
	FetchQCount int64  `json:"fetchq_cnt"`  // records fetched and not yet delivered
	FetchQSize  int64  `json:"fetchq_size"` // their keys and values
	FetchState  string `json:"fetch_state"` // "active", "offset-wait", "offset-query" or "none"

	QueryOffset          int64 `json:"query_offset"` // being looked up: Beginning, End, or -1000 for the commit
	NextOffset           int64 `json:"next_offset"`  // to be fetched
	AppOffset            int64 `json:"app_offset"`   // after the last record delivered
	StoredOffset         int64 `json:"stored_offset"`
	StoredLeaderEpoch    int32 `json:"stored_leader_epoch"`
	CommittedOffset      int64 `json:"committed_offset"`
	CommittedLeaderEpoch int32 `json:"committed_leader_epoch"`
	EOFOffset            int64 `json:"eof_offset"`
	LoOffset             int64 `json:"lo_offset"` // the log start
	HiOffset             int64 `json:"hi_offset"` // the high watermark
	LsOffset             int64 `json:"ls_offset"` // the end, for the isolation level

	ConsumerLag       int64 `json:"consumer_lag"`        // LsOffset less CommittedOffset
	ConsumerLagStored int64 `json:"consumer_lag_stored"` // LsOffset less StoredOffset
	// TimeLag is the age in milliseconds of the oldest record that is not yet
	// delivered, or under Run not yet handled, and 0 if there is none. It is
	// not in librdkafka.
	TimeLag int64 `json:"time_lag_ms"`

	RxMsgs  int64 `json:"rxmsgs"`
	RxBytes int64 `json:"rxbytes"`
	Msgs    int64 `json:"msgs"` // the same as RxMsgs
}

// MarshalJSON adds the partition "-1", which parsers of librdkafka expect.
func (t TopicStats) MarshalJSON() ([]byte, error) {
	type plain TopicStats
	partitions := map[int32]PartitionStats{-1: blankPartitionStats(-1)}
	maps.Copy(partitions, t.Partitions)
	t.Partitions = partitions
	return json.Marshal(plain(t))
}

// MarshalJSON adds librdkafka's older spelling of committed_offset.
func (p PartitionStats) MarshalJSON() ([]byte, error) {
	type plain PartitionStats
	return json.Marshal(struct {
		plain
		Misspelt int64 `json:"commited_offset"` //nolint:misspell // librdkafka's name
	}{plain(p), p.CommittedOffset})
}

func blankPartitionStats(partition int32) PartitionStats {
	return PartitionStats{
		Partition: partition, Broker: -1, Leader: -1, LeaderEpoch: -1, FetchState: "none",
		QueryOffset: NoOffset, AppOffset: NoOffset, StoredOffset: NoOffset, CommittedOffset: NoOffset,
		EOFOffset: NoOffset, LoOffset: NoOffset, HiOffset: NoOffset, LsOffset: NoOffset,
		StoredLeaderEpoch: -1, CommittedLeaderEpoch: -1, ConsumerLag: -1, ConsumerLagStored: -1, TimeLag: -1,
	}
}
