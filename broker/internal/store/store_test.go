package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"testing"
	"time"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/wal"
)

// The store's behaviour is tested through the protocol, in package node.

func open(dir disk.FS, sync bool) (*Store, error) {
	cfg := settings.Store{RetentionCheck: time.Hour, CompactionCheck: time.Hour, ProducerExpiry: time.Hour, MaxPartitions: 100_000, MaxProducers: 100}
	return Open(Config{Dir: dir, Sync: sync, OpenSegments: 1024, Settings: cfg, Now: time.Now, Logger: slog.New(slog.DiscardHandler)})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *Store) mustCreate(partitions int32) *Topic {
	topics, errs := s.CreateTopics([]Spec{{Name: "t", Partitions: partitions}}, false)
	return must(topics[0], errs[0])
}

func newBatch(value []byte) batch.Batch { return batch.NewBuilder(1).Add(nil, value).Batch() }

// Whichever bytes of a killed broker's files are overwritten, it must report damage or serve
// exactly what it acknowledged.
func FuzzDataFiles(f *testing.F) {
	mem := memdisk.New()
	s := must(open(mem, true))
	topic := s.mustCreate(1)
	var written []batch.Batch
	for i := range 6 {
		written = append(written, newBatch(fmt.Append(nil, "value ", i)))
		if err := must(topic.Partitions[0].Append(written[i])).Wait(); err != nil || i == 2 && s.checkpointIfChanged() != nil {
			f.Fatal("the log cannot be written")
		}
	}
	killed := mem.AfterKill()
	names := []string{
		formatFile, manifest.FileNames[0], manifest.FileNames[1],
		path.Join(topic.shared.dir, topic.Partitions[0].active.Info().FileName()), path.Join(wal.Dir, must(mem.List(wal.Dir))[0].Name),
	}
	if err := s.Close(); err != nil {
		f.Fatal(err)
	}
	for file := range names {
		f.Add(uint8(file), uint16(70), []byte("garbage"))
	}
	f.Fuzz(func(t *testing.T, file uint8, position uint16, garbage []byte) {
		image, name := killed.AfterKill(), names[int(file)%len(names)]
		data := must(disk.ReadFile(image, name))
		copy(data[int(position)%len(data):], garbage)
		if err := disk.WriteFile(image, name, data); err != nil {
			t.Fatal(err)
		}
		var read []batch.Batch
		s, err := open(image, true)
		if err == nil {
			err = errors.Join(s.Topic("t").Partitions[0].Each(func(b batch.Batch) error {
				read = append(read, slices.Clone(b))
				return nil
			}), s.Close())
		}
		if err != nil && !disk.IsDamage(err) && name != formatFile {
			t.Fatalf("%s: the error is not a report of damage: %v", name, err)
		}
		if err == nil && !slices.EqualFunc(read, written, func(a, b batch.Batch) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("%s: %d batches were read, and differ from those written", name, len(read))
		}
	})
}

// BenchmarkSyncStrategies makes one batch durable on each of several partitions, by the WAL's
// rule and by syncing every segment. Checkpoints run as usual, so the WAL pays for its second write.
func BenchmarkSyncStrategies(b *testing.B) {
	for _, partitions := range []int32{1, 12} {
		for _, size := range []int{1 << 10, 16 << 10, 128 << 10, 900 << 10} {
			for _, strategy := range []string{"journal", "segments"} {
				b.Run(fmt.Sprintf("partitions=%d/KiB=%d/%s", partitions, size>>10, strategy), func(b *testing.B) {
					benchmarkSync(b, partitions, size, strategy == "journal")
				})
			}
		}
	}
}

func benchmarkSync(b *testing.B, partitions int32, size int, journalled bool) {
	s := must(open(must(disk.OpenDir(b.TempDir())), journalled))
	defer s.Close()
	topic, payload := s.mustCreate(partitions), newBatch(make([]byte, size))
	b.SetBytes(int64(partitions) * int64(size))
	for b.Loop() {
		var last Appended
		for _, p := range topic.Partitions {
			last = must(p.Append(payload))
		}
		err := last.Wait()
		for _, p := range topic.Partitions {
			if !journalled {
				err = errors.Join(err, p.active.Sync())
			}
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
