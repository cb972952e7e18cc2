package demo

import "time"

// scenario is one consumer group of the demo, with the topic that only it reads.
type scenario struct {
	group, topic string
	partitions   int32
	retention    time.Duration
	// The topic starts with this many backdated records on each partition, spread evenly over history.
	records int64
	history time.Duration
	// read is how many of them the group has committed.
	read int64
	// Each partition gets a new record every produceEvery. The consumer takes workTime over each.
	produceEvery, workTime time.Duration
	// poisoned puts a record that cannot be parsed at the commit of partition 0.
	poisoned bool
	stopped  bool
	// eventAge is how old a record's timestamp is when it is written.
	eventAge time.Duration
	// checkpointEvery makes it a job that commits so often, and never joins.
	checkpointEvery time.Duration
	// dropOutAfter gives it a second member, which leaves after so long and joins again.
	dropOutAfter time.Duration
}

const week = 7 * 24 * time.Hour

// Records are backdated so that a group in trouble is late from the monitor's first sample.
var scenarios = []scenario{
	{
		group: "checkout", topic: "orders", partitions: 3, retention: week,
		records: 1200, history: time.Hour, read: 1200, produceEvery: 400 * time.Millisecond,
	},
	{
		group: "fraud-model", topic: "card-events", partitions: 2, retention: week,
		records: 600, history: time.Hour, read: 600, produceEvery: time.Second, eventAge: 10 * time.Minute, checkpointEvery: 8 * time.Second,
	},
	{
		group: "notifications", topic: "messages", partitions: 4, retention: week,
		records: 300, history: time.Hour, read: 300, produceEvery: time.Second, dropOutAfter: 3200 * time.Millisecond,
	},
	{
		group: "search-indexer", topic: "catalog-updates", partitions: 2, retention: week,
		records: 2400, history: 20 * time.Minute, read: 1900, produceEvery: 200 * time.Millisecond, workTime: 600 * time.Millisecond,
	},
	{
		group: "invoicing", topic: "payments", partitions: 1, retention: week,
		records: 900, history: time.Hour, read: 690, produceEvery: time.Second, poisoned: true,
	},
	{
		group: "audit-archive", topic: "audit-log", partitions: 2, retention: 4 * time.Hour,
		records: 1380, history: 230 * time.Minute, read: 180, produceEvery: 2 * time.Second, stopped: true,
	},
	{
		group: "analytics", topic: "clickstream", partitions: 2, retention: time.Hour,
		records: 3000, history: 150 * time.Minute, read: 900, produceEvery: 500 * time.Millisecond, stopped: true,
	},
}
