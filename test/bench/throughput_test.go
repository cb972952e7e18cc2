package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/bench/measure"
)

const (
	// Kafka serves a connection's requests one at a time, so one client would not keep it busy.
	producers, readers = 4, 4

	smallBatch, largeBatch = 15_000, 900_000
)

func shapeName(s load.Shape) string {
	return fmt.Sprintf("record=%dB,batch=%dKB,partitions=%d", s.RecordBytes, s.BatchBytes/1000, s.Partitions)
}

func transferred(bytes int64, took time.Duration, cost measure.Usage) figures {
	return figures{
		figure(throughput, float64(bytes)/MB/took.Seconds()), figure(cpuPerGB, cost.CPU.Seconds()/(float64(bytes)/GB)), mebibytes(peakMemory, cost.Peak),
	}
}

// produces writes size bytes to a new topic, and reads them back off the clock.
func produces(b *testing.B, shape load.Shape, size int64) func(*server) figures {
	return func(s *server) figures {
		topic := s.newTopic(b, shape, nil)
		touchMemory(b)
		var took time.Duration
		cost := spent(b, s.process.PID(), func() {
			var err error
			took, err = topic.Produce(s.addr, producers, size)
			check(b, err)
		})
		check(b, topic.ReadBack(s.addr))
		s.drop(b, topic)
		return transferred(topic.Bytes(), took, cost)
	}
}

// touchMemory readies free pages for the page cache. A virtual machine may have given them back to
// its host, and their first use then triples the cost of a write.
func touchMemory(t testing.TB) {
	pages, err := syscall.Mmap(-1, 0, 2*GB, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	check(t, err)
	for i := 0; i < len(pages); i += os.Getpagesize() {
		pages[i] = 1
	}
	check(t, syscall.Munmap(pages))
}

// warmJVM sends tiny batches. Runs of large ones have too few requests to set the compiler going.
func warmJVM(b *testing.B, s *server) *server {
	for _, partitions := range []int{1, 12} {
		topic := s.newTopic(b, load.Shape{Partitions: partitions, RecordBytes: 100, BatchBytes: 1000}, nil)
		for started := time.Now(); time.Since(started) < jvmWarmUp; {
			_, err := topic.Produce(s.addr, producers, 20*MB)
			check(b, err)
		}
		s.drop(b, topic)
	}
	return s
}

func BenchmarkProduceUnsynced(b *testing.B) {
	ours, kafka := newUnsyncedTidemark(b).start(b), warmJVM(b, newKafka(b).start(b))
	run := func(shape load.Shape, gigabytes int64) {
		b.Run(fmt.Sprintf("%s,GB=%d", shapeName(shape), gigabytes), func(b *testing.B) {
			table := compare(b, each(produces(b, shape, gigabytes*GB), ours, kafka)...)
			atLeast("throughput to Kafka's", table.Ratio(throughput, ours.name, apacheKafka), 1.2)
			atMost("CPU to Kafka's", table.Ratio(cpuPerGB, ours.name, apacheKafka), 0.8)
		})
	}
	for _, batchBytes := range []int{smallBatch, largeBatch} {
		for _, recordBytes := range []int{100, 1024} {
			for _, partitions := range []int{1, 12} {
				run(load.Shape{Partitions: partitions, RecordBytes: recordBytes, BatchBytes: batchBytes}, 1)
			}
		}
	}
	// One gigabyte stays in the page cache. This much makes both brokers write to the disk.
	run(load.Shape{Partitions: 12, RecordBytes: 1024, BatchBytes: largeBatch}, 8)
}

func BenchmarkProduceSynced(b *testing.B) {
	const bareLoop = "write and sync each MiB"
	ours := newTidemark(b).start(b)
	for _, partitions := range []int{1, 12} {
		large := load.Shape{Partitions: partitions, RecordBytes: 1024, BatchBytes: largeBatch}
		b.Run(shapeName(large), func(b *testing.B) {
			table := compare(b, ours.contender(produces(b, large, GB)), contender{name: bareLoop, run: func() figures { return writeAndSync(b, GB) }})
			atLeast("throughput to the bare loop's", table.Ratio(throughput, tidemark, bareLoop), 0.7)
		})
		small := load.Shape{Partitions: partitions, RecordBytes: 1024, BatchBytes: smallBatch}
		b.Run(shapeName(small), func(b *testing.B) {
			// Ours must write enough to pay for several checkpoints.
			table := compare(b, ours.contender(produces(b, small, 500*MB)), newSyncedKfake(b).start(b).contender(produces(b, small, 50*MB)))
			atLeast("throughput to synced kfake's", table.Ratio(throughput, tidemark, syncedKfake), 3)
		})
	}
}

func writeAndSync(b *testing.B, size int64) figures {
	defer syscall.Sync()
	f, err := os.Create(filepath.Join(b.TempDir(), "bare"))
	check(b, err)
	defer os.Remove(f.Name())
	defer f.Close()
	piece := make([]byte, MiB)
	rand.Read(piece)
	touchMemory(b)
	started := time.Now()
	cost := spent(b, os.Getpid(), func() {
		for range size / MiB {
			_, err := f.Write(piece)
			check(b, err)
			check(b, f.Sync())
		}
	})
	return transferred(size/MiB*MiB, time.Since(started), cost)[:2] // the memory is the benchmark's own
}

func BenchmarkFetch(b *testing.B) {
	servers := []*server{newTidemark(b).start(b), newKafka(b).start(b)}
	for _, shape := range []load.Shape{{Partitions: 1, RecordBytes: 1024, BatchBytes: smallBatch}, {Partitions: 12, RecordBytes: 1024, BatchBytes: smallBatch}} {
		b.Run(shapeName(shape), func(b *testing.B) {
			topics := map[*server]*load.Topic{}
			for _, s := range servers {
				topics[s] = s.newTopic(b, shape, nil)
				defer s.drop(b, topics[s])
				_, err := topics[s].Produce(s.addr, producers, GB)
				check(b, err)
			}
			syscall.Sync()
			table := compare(b, each(func(s *server) figures { return fetchAll(b, s, topics[s]) }, servers...)...)
			atLeast("throughput to Kafka's", table.Ratio(throughput, tidemark, apacheKafka), 1)
			atMost("CPU to Kafka's", table.Ratio(cpuPerGB, tidemark, apacheKafka), 1)
		})
	}
}

func fetchAll(b *testing.B, s *server, topic *load.Topic) figures {
	started := time.Now()
	cost := spent(b, s.process.PID(), func() {
		var reading errgroup.Group
		for range readers {
			reading.Go(func() error { return topic.ReadBack(s.addr) })
		}
		check(b, reading.Wait())
	})
	return transferred(readers*topic.Bytes(), time.Since(started), cost)
}
