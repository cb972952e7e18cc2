package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/harness"
)

const (
	apacheKafka    = "Apache Kafka"
	unsyncedBroker = "Tidemark, --fsync never"
	syncedKfake    = "kfake, synced"
	unsyncedKfake  = "kfake"

	firstTopic = "first"

	// jvmWarmUp gives the compiler its time before Apache Kafka's first timed run of some work.
	jvmWarmUp = 20 * time.Second
)

// server is one of the brokers under comparison.
type server struct {
	name, addr, dir string
	format          *harness.Command // run on an empty directory
	command         harness.Command
	process         *harness.Process
	warmUp          time.Duration
	topics          int // made so far
}

func newServer(t testing.TB, name string) *server {
	return &server{name: name, addr: harness.FreeAddr(t), dir: filepath.Join(t.TempDir(), "data")}
}

func newTidemark(t testing.TB) *server {
	s := newServer(t, tidemark)
	s.command = harness.Tidemark(t, "broker", "--listen", s.addr, "--data-dir", s.dir)
	return s
}

func newUnsyncedTidemark(t testing.TB) *server {
	s := newTidemark(t)
	s.name, s.command = unsyncedBroker, s.command.WithArgs("--fsync", "never")
	return s
}

func newKfake(t testing.TB) *server {
	s := newServer(t, unsyncedKfake)
	_, port, _ := net.SplitHostPort(s.addr)
	s.command = harness.GoProgram(t, "./cmd/kfake", "-port", port, "-data-dir", s.dir)
	return s
}

func newSyncedKfake(t testing.TB) *server {
	s := newKfake(t)
	s.name, s.command = syncedKfake, s.command.WithArgs("-sync")
	return s
}

func newKafka(t testing.TB) *server {
	s := newServer(t, apacheKafka)
	s.useKafka(t, "1G", map[string]string{})
	return s
}

func (s *server) useKafka(t testing.TB, heap string, settings map[string]string) {
	// Tidemark leaves its socket buffers to the system. Kafka would fix them at 100 KiB.
	settings["socket.send.buffer.bytes"], settings["socket.receive.buffer.bytes"] = "-1", "-1"
	settings["log.segment.delete.delay.ms"], settings["log.initial.task.delay.ms"] = "0", "0"
	settings["group.initial.rebalance.delay.ms"] = "0"
	format, run := harness.StockKafka(t, s.addr, s.dir, heap, settings)
	s.format, s.command, s.warmUp = &format, run, jvmWarmUp
}

func (s *server) formatIfNew(t testing.TB) {
	if _, err := os.Stat(s.dir); err != nil && s.format != nil {
		s.format.Output(t)
	}
}

// launch starts the process, and does not wait for it.
func (s *server) launch(t testing.TB) {
	s.formatIfNew(t)
	s.process = s.command.Start(t)
}

// start returns once the broker takes commits.
func (s *server) start(t testing.TB) *server {
	s.launch(t)
	s.firstCommit(t)
	return s
}

// firstCommit does the least that a commit needs, each step as soon as the broker lets it.
func (s *server) firstCommit(t testing.TB) (*load.Link, *load.Group) {
	g := &load.Group{Name: "first", Topics: []string{firstTopic}, Partitions: 1}
	began := time.Now()
	l := s.dial(t)
	check(t, load.RetrySince(began, func() error { return load.CreateTopic(l, firstTopic, 1, nil) }))
	check(t, load.RetrySince(began, func() error { return g.FindCoordinator(l) }))
	check(t, load.RetrySince(began, func() error { return g.Commit(l, 0) }))
	return l, g
}

func (s *server) dial(t testing.TB) (l *load.Link) {
	check(t, load.Retry(func() (err error) {
		if s.process.Exited() {
			t.Fatalf("%s ended with %s", s.name, s.process.Wait(t))
		}
		l, err = load.Dial(s.addr)
		return err
	}))
	t.Cleanup(func() { l.Close() })
	return l
}

// newTopic creates a topic under a name that the broker has not had.
func (s *server) newTopic(t testing.TB, shape load.Shape, settings map[string]string) *load.Topic {
	s.topics++
	topic, l := load.NewTopic(fmt.Sprint("topic-", s.topics), shape), s.dial(t)
	defer l.Close()
	check(t, load.CreateTopic(l, topic.Name, shape.Partitions, settings))
	return topic
}

// drop deletes a topic, and leaves the disk with no work that would fall into the next run.
func (s *server) drop(t testing.TB, topic *load.Topic) {
	l := s.dial(t)
	defer l.Close()
	left := dirSize(t, s.dir) - topic.Bytes()/2
	check(t, load.DeleteTopic(l, topic.Name))
	// This has Tidemark write a checkpoint, so that the next run does not start part of the way to one.
	check(t, load.Append(l, firstTopic, 1, load.NewBatch(1, 1, 0, time.Now())))
	check(t, load.DeleteRecords(l, firstTopic))
	harness.Eventually(t, "the files of "+topic.Name+" to go", func() error {
		if size := dirSize(t, s.dir); size > left {
			return fmt.Errorf("%s still has %d bytes", s.name, size)
		}
		return nil
	})
	s.awaitIdle(t)
	syscall.Sync()
}

// awaitIdle waits until the broker takes under a tenth of a core.
func (s *server) awaitIdle(t testing.TB) {
	const span = 100 * time.Millisecond
	harness.Eventually(t, s.name+" to be idle", func() error {
		before := usage(t, s.process.PID())
		time.Sleep(span)
		if cpu := since(t, s.process.PID(), before).CPU; cpu > span/10 {
			return fmt.Errorf("it used %v in %v", cpu, span)
		}
		return nil
	})
}

// contender runs work on this broker. A JVM is warmed in full once, and briefly for similar work.
func (s *server) contender(run func(*server) figures) contender {
	c := contender{s.name, s.warmUp, func() figures { return run(s) }}
	s.warmUp = min(s.warmUp, jvmWarmUp/5)
	return c
}

func each(run func(*server) figures, servers ...*server) (contenders []contender) {
	for _, s := range servers {
		contenders = append(contenders, s.contender(run))
	}
	return contenders
}

func dirSize(t testing.TB, dir string) (size int64) {
	check(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil {
			size += info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) { // the broker deletes files meanwhile
			return err
		}
		return nil
	}))
	return size
}
