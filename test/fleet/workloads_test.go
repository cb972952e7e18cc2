package fleet_test

import (
	"fmt"
	"time"
)

const day = 24 * time.Hour

// pace is the times that the fleet runs on.
type pace struct {
	interval, maxTimeLag, window, hold time.Duration // the monitor's
	commit, checkpoint, maxPoll        time.Duration // the clients'
	least                              time.Duration // of the run
}

var (
	// lifelike has the defaults of the monitor and the clients.
	lifelike = pace{
		interval: 10 * time.Second, maxTimeLag: time.Minute, window: 10 * time.Second, hold: 2 * time.Minute,
		commit: 5 * time.Second, checkpoint: 5 * time.Minute, maxPoll: 20 * time.Second, least: 15 * time.Minute,
	}
	scaled = pace{
		interval: time.Second, maxTimeLag: 8 * time.Second, window: 3 * time.Second, hold: 8 * time.Second,
		commit: time.Second, checkpoint: 12 * time.Second, maxPoll: 4 * time.Second, least: 45 * time.Second,
	}
)

// client is the program that runs a workload's consumers.
type client string

const (
	nobody     client = "none"
	librdkafka client = "librdkafka"
	java       client = "Java"
	streams    client = "Kafka Streams"
	connect    client = "Connect"
)

// workload is one group, and the topic of the same name that it reads.
type workload struct {
	name   string
	client client
	// consumer is passed to its client, and entry goes under groups in tidemark.yaml.
	consumer, entry string

	settings []string
	// rates are records a second, for each partition.
	rates []int
	// stamp gives a record's timestamp. If nil, it is the time of writing.
	stamp func(offset int) time.Time
	// Each partition starts with a backlog, and with the group's commit.
	backlog int
	commit  int64
	// uncommitted is how many partitions, from the first, start with no commit.
	uncommitted     int
	openTransaction bool
	// share makes it a share group, with start offsets in the place of commits.
	share bool

	warmUp time.Duration
	// A sick workload must alert with a reason that matches this, and end with that verdict and cause.
	says, verdict, cause string
}

func (w *workload) healthy() bool { return w.says == "" }

func aged(age time.Duration) func(int) time.Time {
	return func(int) time.Time { return time.Now().Add(-age) }
}

func healthyWorkloads(p pace) []workload {
	two, checkpoints := []int{4, 4}, fmt.Sprint("assigns=2,commit_every=", p.checkpoint.Seconds())
	return []workload{
		{name: "steady", client: librdkafka, consumer: "members=2", rates: two},
		{name: "idle", client: librdkafka, rates: []int{0}, backlog: 10, stamp: aged(day)},
		{name: "java-classic", client: java, consumer: "protocol=classic", rates: two},
		{name: "java-kip-848", client: java, consumer: "protocol=consumer", rates: two},
		{name: "share", client: java, consumer: "protocol=share,members=2", share: true, rates: []int{4, 0}, backlog: 10},
		{name: "exactly-once", client: streams, rates: two},
		{name: "connect-sink", client: connect, rates: two, warmUp: 3 * p.maxTimeLag},
		// Until its first checkpoint, this group has only a tool's commits, and nothing shows that it is read.
		{name: "checkpointing", client: librdkafka, consumer: checkpoints, rates: two, warmUp: p.checkpoint + p.hold},
		{name: "checkpointing-new", client: librdkafka, consumer: checkpoints, rates: two, uncommitted: 2},
		{name: "old-events", client: librdkafka, rates: two, stamp: aged(10 * time.Minute)},
		{name: "future-events", client: librdkafka, rates: two, stamp: aged(-50 * time.Minute)},
		{name: "backfill", client: librdkafka, consumer: "work=0.1", rates: []int{0}, backlog: int(5 * p.least.Seconds()), stamp: aged(6 * day)},
		{name: "read-uncommitted", client: librdkafka, consumer: "isolation=read_uncommitted", rates: []int{4}, openTransaction: true},
		{
			name: "restarted", client: librdkafka, rates: []int{2}, backlog: int(7 * p.least.Seconds()), stamp: aged(time.Hour),
			consumer: fmt.Sprintf("work=0.1,once=1,lives=%g,away=%g", 0.6*p.least.Seconds(), p.window.Seconds()),
		},
		{name: "console-consumer-123", client: nobody, rates: []int{2}},
		{name: "daily-batch", client: nobody, rates: []int{2}, backlog: 100, stamp: aged(20 * time.Hour), entry: "max_time_lag: 26h"},
	}
}

func sickWorkloads(p pace) []workload {
	oneAhead := func(offset int) time.Time {
		if offset == 0 {
			return time.Now().Add(50 * time.Minute)
		}
		return time.Now().Add(-3 * time.Hour)
	}
	overrun := fmt.Sprint(",members=2,max_poll=", p.maxPoll.Seconds())
	tombstones := []string{"cleanup.policy=compact", fmt.Sprint("delete.retention.ms=", 3*p.maxTimeLag.Milliseconds())}
	return []workload{
		{name: "poison", client: librdkafka, consumer: "poisoned=1", rates: []int{4, 4}, says: "goes on committing its other", verdict: "stuck", cause: "poison_record"},
		{name: "share-stopped", client: nobody, share: true, rates: []int{2}, backlog: 1200, says: "no members", verdict: "stopped", cause: "no_members"},
		{name: "one-dated-ahead", client: nobody, rates: []int{0}, backlog: 501, stamp: oneAhead, says: "no members", verdict: "stopped", cause: "no_members"},
		{
			name: "all-dated-ahead", client: librdkafka, consumer: "poisoned=1", rates: []int{2}, stamp: aged(-50 * time.Minute),
			says: "left the commit at 0", verdict: "stuck", cause: "owner_stands",
		},
		{
			name: "no-timestamps", client: nobody, rates: []int{2}, stamp: func(int) time.Time { return time.UnixMilli(-1) },
			says: "no members", verdict: "stopped", cause: "no_members",
		},
		{
			name: "never-commits", client: librdkafka, consumer: "poisoned=1", rates: []int{4, 4}, uncommitted: 1,
			says: "has never committed there", verdict: "stuck", cause: "never_commits",
		},
		{name: "connect-broken", client: connect, rates: []int{2}, uncommitted: 1, entry: "required: true", says: "It is required", verdict: "missing"},
		{name: "tombstones", client: nobody, settings: tombstones, rates: []int{2}, backlog: 10, commit: 5, says: "tombstones", verdict: "at_risk", cause: "tombstones"},
		{
			name: "overrun-classic", client: java, consumer: "protocol=classic" + overrun, rates: []int{4, 4},
			says: "overrun-classic-2 at 127.0.0.1 has left and joined again", verdict: "rebalancing", cause: "rebalance_storm",
		},
		{
			name: "overrun-kip-848", client: java, consumer: "protocol=consumer" + overrun, rates: []int{4, 4},
			says: "overrun-kip-848-2 at 127.0.0.1 has left and joined again", verdict: "rebalancing", cause: "rebalance_storm",
		},
		{
			name: "crash-loop", client: librdkafka, consumer: fmt.Sprintf("poisoned=1,lives=%g,away=1", 1.5*p.window.Seconds()), rates: []int{2},
			// The alert may come after its third owner, and before that one's third return.
			says: "crash-loop-1 at 127.0.0.1 has left and joined again|owners in turn, .* have left the commit at 0", verdict: "rebalancing", cause: "crash_loop",
		},
		{
			name: "hot-partition", client: librdkafka, consumer: "members=6,work=0.1", rates: []int{30, 2, 2, 2},
			says: "times the records of the others; 2 of its 6 members are idle", verdict: "falling_behind", cause: "hot_partition",
		},
		{
			name: "too-few", client: librdkafka, consumer: "work=0.1", rates: []int{8, 8, 8, 8},
			says: "too few consumers", verdict: "falling_behind", cause: "too_few_consumers",
		},
		{
			name: "retention-bytes", client: nobody, settings: []string{"retention.bytes=131000"}, rates: []int{0}, backlog: 1000,
			says: "of retention.bytes", verdict: "at_risk", cause: "retention_bytes",
		},
		{name: "held-back", client: librdkafka, rates: []int{2}, openTransaction: true, says: "A transaction that opened", verdict: "blocked"},
	}
}
