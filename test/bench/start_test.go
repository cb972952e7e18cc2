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
	large := newTidemark(b)
	large.name += ", 20 GB"
	logs := []*crashedLog{fill(b, large, 20*GB), fill(b, newTidemark(b), 2*GB), fill(b, newUnsyncedTidemark(b), 2*GB), fill(b, newKfake(b), 2*GB)}
	var contenders []contender
	for _, log := range logs {
		contenders = append(contenders, contender{name: log.name, run: func() figures { return log.restart(b) }})
	}
	table := compare(b, contenders...)
	for _, log := range logs {
		check(b, log.topic.ReadBack(log.addr))
	}
	for _, name := range []string{tidemark, unsyncedBroker} {
		atLeast(name+": times faster than kfake", table.Ratio(wallMillis, unsyncedKfake, name), 5)
		atMost(name+": MiB", table.Median(name, peakMemory), 100)
	}
	atMost("time on 20 GB to that on 2 GB", table.Ratio(wallMillis, large.name, tidemark), 2)
}

// burst is what is written just before each kill.
const burst = 150 * MB

type crashedLog struct {
	*server
	topic *load.Topic
}

// fill leaves room for the bursts, so that the last run has the full size.
func fill(b *testing.B, s *server, size int64) *crashedLog {
	log := &crashedLog{s, s.start(b).newTopic(b, load.Shape{Partitions: 12, RecordBytes: 1024, BatchBytes: largeBatch}, nil)}
	log.write(b, size-int64(*rounds+1)*burst)
	return log
}

func (l *crashedLog) write(b *testing.B, size int64) {
	_, err := l.topic.Produce(l.addr, 1, size)
	check(b, err)
}

// restart kills the broker at an acknowledgement, and lasts until each partition's last batch is fetched.
func (l *crashedLog) restart(b *testing.B) figures {
	syscall.Sync()
	l.write(b, burst)
	l.process.Kill()
	started := time.Now()
	l.launch(b)
	check(b, load.Retry(func() error { return l.topic.ReadLast(l.addr) }))
	return costOf(measure.Finished{Wall: time.Since(started), Usage: usage(b, l.process.PID())})
}
