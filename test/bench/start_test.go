package bench

import (
	"os"
	"syscall"
	"testing"
	"time"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/bench/measure"
)

func BenchmarkStart(b *testing.B) {
	const idleMemory measure.Metric = "idle MiB"
	kafka := newKafka(b)
	kafka.warmUp = 0
	table := compare(b, each(func(s *server) figures {
		check(b, os.RemoveAll(s.dir))
		s.formatIfNew(b) // off the clock, in Kafka's favour
		syscall.Sync()
		started := time.Now()
		s.launch(b)
		defer s.process.Kill()
		l, group := s.firstCommit(b)
		took, cpu := time.Since(started), usage(b, s.process.PID()).CPU
		check(b, group.CheckCommits(l, 0))
		s.awaitIdle(b)
		idle := usage(b, s.process.PID())
		return figures{millis(wallMillis, took), millis(cpuMillis, cpu), mebibytes(idleMemory, idle.Resident), mebibytes(peakMemory, idle.Peak)}
	}, newTidemark(b), kafka)...)
	atLeast("times faster than Kafka", table.Ratio(wallMillis, apacheKafka, tidemark), 50)
	atLeast("times less memory than Kafka", table.Ratio(idleMemory, apacheKafka, tidemark), 15)
}

func BenchmarkRestart(b *testing.B) {
	shape := load.Shape{Partitions: 12, RecordBytes: 1024, BatchBytes: largeBatch}
	write := func(s *server, size int64) *load.Topic {
		topic := s.newTopic(b, shape, nil)
		_, err := topic.Produce(s.addr, producers, size)
		check(b, err)
		return topic
	}
	large := newTidemark(b).start(b)
	large.name += ", 20 GB"
	older := write(large, 18*GB)

	// The kill comes at the last acknowledgement of 2 GB written at full speed. The restart lasts
	// until each partition's last batch has been fetched.
	table := compare(b, each(func(s *server) figures {
		topic := write(s, 2*GB)
		s.process.Kill()
		started := time.Now()
		s.launch(b)
		check(b, load.Retry(func() error { return topic.ReadLast(s.addr) }))
		cost := measure.Finished{Wall: time.Since(started), Usage: usage(b, s.process.PID())}
		check(b, topic.ReadBack(s.addr))
		s.drop(b, topic)
		return costOf(cost)
	}, newTidemark(b).start(b), large, newUnsyncedTidemark(b).start(b), newKfake(b).start(b))...)
	check(b, older.ReadBack(large.addr))

	for _, name := range []string{tidemark, unsyncedBroker} {
		atLeast(name+": times faster than kfake", table.Ratio(wallMillis, unsyncedKfake, name), 5)
		atMost(name+": MiB", table.Max(name, peakMemory), 100)
	}
	atMost("time on 20 GB to that on 2 GB", table.Ratio(wallMillis, large.name, tidemark), 2)
}
