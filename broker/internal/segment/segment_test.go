package segment

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const base = 100

func create(files *Files, partition int32) *Segment {
	return must(Create(files, ".", ID{Partition: partition, Base: base}))
}

// next returns a batch that follows on in s.
func next(s *Segment, timestamp int64, records, size int) batch.Batch {
	builder := batch.NewBuilder(timestamp)
	for range records {
		builder.Add(nil, bytes.Repeat([]byte{byte(timestamp)}, size))
	}
	b := builder.Batch()
	b.Place(s.Info().Next)
	return b
}

// fill appends batches of random sizes and timestamps.
func fill(t *testing.T, s *Segment, count, maxSize int) (written []batch.Batch) {
	random := rand.New(rand.NewPCG(1, 0))
	for i := range int64(count) {
		b := next(s, 10*i+random.Int64N(200), 1+random.IntN(3), random.IntN(maxSize))
		check(t, s.Append(b, 0))
		written = append(written, b)
	}
	return written
}

func reopen(mem *memdisk.Disk, info Info) *Segment { return Open(NewFiles(mem, 8), ".", info) }

func readAll(s *Segment) ([]byte, error) {
	r, err := s.Read(Query{Offset: base, Limit: s.Info().Next, MaxBytes: s.Info().Size})
	if err != nil {
		return nil, err
	}
	return r.AppendTo(nil)
}

// wantSameAsAScan compares random reads and searches with going through every batch.
func wantSameAsAScan(t *testing.T, s *Segment, written []batch.Batch) {
	t.Helper()
	random, end := rand.New(rand.NewPCG(2, 0)), s.Info().Next
	for range 200 {
		q := Query{Offset: base + random.Int64N(end-base), MaxBytes: random.Int64N(100 << 10), AtLeastOne: random.IntN(2) == 0}
		q.Limit = q.Offset + 1 + random.Int64N(end-q.Offset)
		var want []byte
		for _, b := range written {
			if b.NextOffset() <= q.Offset {
				continue
			}
			if b.BaseOffset() >= q.Limit || int64(len(want)+len(b)) > q.MaxBytes && (len(want) > 0 || !q.AtLeastOne) {
				break
			}
			want = append(want, b...)
		}
		if got := must(must(s.Read(q)).AppendTo(nil)); !bytes.Equal(got, want) {
			t.Fatalf("%+v gave %d bytes, want %d", q, len(got), len(want))
		}

		timestamp := random.Int64N(s.Info().MaxTimestamp + 20)
		at := slices.IndexFunc(written, func(b batch.Batch) bool { return b.NextOffset() > q.Offset && b.MaxTimestamp() >= timestamp })
		got := must(s.SearchTime(q.Offset, timestamp))
		if (got == nil) != (at < 0) || got != nil && *got != (Found{max(q.Offset, written[at].BaseOffset()), written[at].MaxTimestamp()}) {
			t.Fatalf("time %d from offset %d gave %v, want batch %d", timestamp, q.Offset, got, at)
		}
	}
}

func TestTheIndexFindsWhatAScanFindsHoweverItWasLoaded(t *testing.T) {
	mem := memdisk.New()
	s := create(NewFiles(mem, 8), 0)
	written := fill(t, s, 600, 8<<10)
	wantSameAsAScan(t, s, written)
	wantSameAsAScan(t, reopen(mem, s.Info()), written)

	check(t, s.SaveIndex(s.Info().Size))
	saved := reopen(mem, s.Info())
	if wantSameAsAScan(t, saved, written); saved.index.savedTo == 0 {
		t.Error("the saved index was not used")
	}

	index := must(disk.ReadFile(mem, s.indexPath()))
	index[len(index)/2] ^= 1
	check(t, disk.WriteFile(mem, s.indexPath(), index))
	wantSameAsAScan(t, reopen(mem, s.Info()), written)
}

func TestADamagedBatchIsNeverServed(t *testing.T) {
	mem := memdisk.New()
	s := create(NewFiles(mem, 8), 0)
	written := fill(t, s, 3, 10)
	data := must(disk.ReadFile(mem, s.path))
	for at := range written[1] {
		if at >= 12 && at < 16 {
			continue // the leader epoch, which the format leaves out of the checksum
		}
		damaged := bytes.Clone(data)
		damaged[len(written[0])+at] ^= 0x40
		check(t, disk.WriteFile(mem, s.path, damaged))
		again := reopen(mem, s.Info())
		if got, err := readAll(again); err != nil || !bytes.Equal(got, written[0]) {
			t.Fatalf("byte %d: got %d bytes and error %v, want the first batch", at, len(got), err)
		}
		if _, err := again.Read(Query{Offset: written[1].BaseOffset(), Limit: 1000, MaxBytes: 1000}); !disk.IsDamage(err) {
			t.Fatalf("byte %d: got %v", at, err)
		}
	}
}

func TestRecoveryTellsATornWriteFromDamage(t *testing.T) {
	mem := memdisk.New()
	s := create(NewFiles(mem, 8), 0)
	written := fill(t, s, 2, 10)
	data, first := must(disk.ReadFile(mem, s.path)), int64(len(written[0]))
	for size := first; size < int64(len(data)); size++ {
		check(t, disk.WriteFile(mem, s.path, data[:size]))
		if _, err := reopen(mem, Empty(s.id)).Recover(int64(len(data)), 0, func(batch.Batch) {}); !disk.IsDamage(err) {
			t.Fatalf("cut to %d bytes after its acknowledgement: got %v", size, err)
		}
		again, found := reopen(mem, Empty(s.id)), 0
		if torn, err := again.Recover(first, 0, func(batch.Batch) { found++ }); err != nil || found != 1 || torn != size-first {
			t.Fatalf("cut to %d bytes: found %d batches and %d torn bytes, with error %v", size, found, torn, err)
		}
		check(t, again.Trim())
		if !bytes.Equal(must(disk.ReadFile(mem, s.path)), written[0]) {
			t.Fatalf("cut to %d bytes: the trim left more or less than the first batch", size)
		}
	}
}

func TestAFailedAppendLeavesNoTrace(t *testing.T) {
	mem := memdisk.New()
	s := create(NewFiles(mem, 8), 0)
	written, before := fill(t, s, 1, 10), s.Info()
	mem.SetCapacity(mem.Used() + 30)
	if err := s.Append(next(s, 1, 1, 1), 0); !disk.IsFull(err) || s.Info() != before || mem.Used() != int64(len(written[0])) {
		t.Errorf("got %v, and the segment is %+v in %d bytes", err, s.Info(), mem.Used())
	}
}

func TestASyncCoversTheNameAndIsRepeatedOnlyIfItNeverBegan(t *testing.T) {
	mem := memdisk.New()
	s := create(NewFiles(mem, 8), 0)
	written := fill(t, s, 1, 10)
	mem.FailOpens(2)
	if err := s.Sync(); !disk.IsOutOfFiles(err) {
		t.Fatalf("with no file handle: %v", err)
	}
	check(t, s.Sync())
	for seed := range uint64(20) {
		if got, err := readAll(reopen(mem.AfterPowerLoss(seed), s.Info())); err != nil || !bytes.Equal(got, written[0]) {
			t.Fatalf("after a power cut: %d bytes, error %v", len(got), err)
		}
	}

	fill(t, s, 1, 10)
	mem.FailSyncs(syscall.EIO)
	first := s.Sync()
	mem.BeforeChange(func() { t.Error("a failed sync was tried again") })
	if !errors.Is(first, syscall.EIO) || !errors.Is(s.Sync(), syscall.EIO) {
		t.Errorf("got %v", first)
	}
}

func TestAReaderKeepsADeletedSegment(t *testing.T) {
	mem := memdisk.New()
	files := NewFiles(mem, 8)
	s := create(files, 0)
	written := fill(t, s, 1, 10)
	s.Pin()
	s.Release() // the owner's
	if !bytes.Equal(must(readAll(s)), written[0]) {
		t.Error("the reader lost its batch")
	}
	if s.Release(); s.Pin() || mem.Used() > 0 || mem.OpenFiles() > 0 || len(files.loaded) > 0 {
		t.Error("the segment outlived its last reader")
	}
}

func TestOpenFilesAreBoundedAndClosedWhenIdle(t *testing.T) {
	mem := memdisk.New()
	files := NewFiles(mem, 3)
	var segments []*Segment
	for partition := range int32(10) {
		segments = append(segments, create(files, partition))
		fill(t, segments[partition], 1, 10)
	}
	if open := mem.OpenFiles(); open != 3 {
		t.Errorf("%d files are open", open)
	}
	files.UnloadIdle()
	must(readAll(segments[0]))
	files.UnloadIdle()
	if mem.OpenFiles() != 1 || len(files.loaded) != 1 || segments[0].index == nil || segments[1].index != nil {
		t.Errorf("%d files are open and %d segments loaded, want only the one in use", mem.OpenFiles(), len(files.loaded))
	}
	mem.SetOpenLimit(1)
	must(readAll(segments[1]))
	check(t, files.Dir().SyncDir("."))
}

func TestARangeIsSentWholeWithOrWithoutHoldingItsFile(t *testing.T) {
	for _, limit := range []int{1, 8} {
		s := create(NewFiles(memdisk.New(), limit), 0)
		written := fill(t, s, 20, 8<<10)
		var sent bytes.Buffer
		check(t, must(s.Read(Query{Offset: written[1].BaseOffset(), Limit: s.Info().Next, MaxBytes: 1 << 20})).Send(&sent))
		if !bytes.Equal(sent.Bytes(), slices.Concat(written[1:]...)) {
			t.Errorf("with a limit of %d files, other bytes were sent", limit)
		}
	}
}

func TestFileNames(t *testing.T) {
	for _, id := range []ID{{}, {Partition: 999_999, Base: 1 << 62}, {Partition: 1, Base: 5, Generation: 12}} {
		if got, isLog, ok := ParseFileName(id.FileName()); got != id || !isLog || !ok {
			t.Errorf("%s was read as %+v", id.FileName(), got)
		}
	}
	for _, name := range []string{"00000000000000000000.log", "01-00000000000000000000.log", "0-99999999999999999999.log", "0-00000000000000000000.0.log", "0-00000000000000000000.log~"} {
		if _, _, ok := ParseFileName(name); ok {
			t.Errorf("%s was taken for a segment's file", name)
		}
	}
}
