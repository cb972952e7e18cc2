package wal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeSegment counts its syncs, and fails the first of them with errs.
type fakeSegment struct {
	syncs int
	errs  []error
}

func (s *fakeSegment) Sync() (err error) {
	if len(s.errs) > 0 {
		err, s.errs = s.errs[0], s.errs[1:]
		return err
	}
	s.syncs++
	return nil
}

type fixture struct {
	*Log
	t        *testing.T
	mem      *memdisk.Disk
	segment  fakeSegment
	durable  []int64 // the positions, in the order in which they were reported
	failures []error
}

func startUnrotated(t *testing.T) *fixture {
	f := &fixture{t: t, mem: memdisk.New()}
	check(t, errors.Join(f.mem.Mkdir(Dir), f.mem.SyncDir(".")))
	f.Log = Start(f.mem, 0, func(err error) { f.failures = append(f.failures, err) })
	t.Cleanup(f.Close)
	return f
}

func start(t *testing.T) *fixture {
	f := startUnrotated(t)
	f.rotate()
	return f
}

func (f *fixture) rotate() {
	_, err := f.Rotate()
	check(f.t, err)
}

func (f *fixture) add(position int64, data []byte) *Group {
	w := Write{Topic: [16]byte{1}, Partition: 2, Base: 3, Position: position, Size: int32(len(data)), Data: data}
	return f.Add(w, &f.segment, func() { f.durable = append(f.durable, position) })
}

// replay lists each write as position:data, or position:size if it has no copy.
func replay(dir disk.FS, from int64) (writes []string, err error) {
	_, err = Replay(dir, from, func(w Write) error {
		if w.Topic != [16]byte{1} || w.Partition != 2 || w.Base != 3 {
			return fmt.Errorf("read back as %+v", w)
		}
		if w.Data == nil {
			w.Data = fmt.Append(nil, w.Size)
		}
		writes = append(writes, fmt.Sprintf("%d:%s", w.Position, w.Data))
		return nil
	})
	return writes, err
}

func wantReplay(t *testing.T, dir disk.FS, from int64, want ...string) {
	t.Helper()
	if got, err := replay(dir, from); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q and error %v, want %q", got, err, want)
	}
}

func TestSmallWritesAreCopiedAndLargeOnesSyncedInPlace(t *testing.T) {
	f := start(t)
	check(t, f.add(0, []byte("a")).Wait())
	if f.segment.syncs != 0 {
		t.Error("a copied write had its segment synced")
	}
	check(t, f.add(1, make([]byte, copyLimit)).Wait())
	if f.segment.syncs != 1 {
		t.Error("a large write was acknowledged without a sync of its segment")
	}
	check(t, f.add(2, []byte("b")).Wait())
	wantReplay(t, f.mem.AfterPowerLoss(1), 1, "0:a", "1:262144", "2:b")
}

func TestWritersShareASyncAndHearInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, resume := start(t), make(chan struct{})
		f.mem.BeforeChange(func() { <-resume })
		first := f.add(0, []byte("a"))
		synctest.Wait()
		second, third := f.add(1, []byte("b")), f.add(2, []byte("c"))
		if first == second || second != third || !first.Pending() {
			t.Error("the writes that came during a sync must form the next group")
		}
		close(resume)
		check(t, third.Wait())
		if first.Pending() || !slices.Equal(f.durable, []int64{0, 1, 2}) {
			t.Errorf("reported as durable: %v", f.durable)
		}
	})
}

func TestAPowerCutKeepsAPrefixWithAllThatWasAcknowledged(t *testing.T) {
	f := start(t)
	var all []string
	type cut struct {
		image        *memdisk.Disk
		acknowledged int
	}
	var cuts []cut
	f.mem.BeforeChange(func() {
		for range 10 {
			cuts = append(cuts, cut{f.mem.AfterPowerLoss(uint64(len(cuts))), len(f.durable)})
		}
	})
	for i := range int64(12) {
		data := bytes.Repeat([]byte{'a' + byte(i)}, 1+150*int(i))
		all = append(all, fmt.Sprintf("%d:%s", i, data))
		if check(t, f.add(i, data).Wait()); i%5 == 4 {
			f.rotate()
		}
	}
	for i, c := range cuts {
		if got, err := replay(c.image, 1); err != nil || len(got) < c.acknowledged || !slices.Equal(got, all[:len(got)]) {
			t.Fatalf("cut %d: %d writes were acknowledged, and %d came back, with error %v", i, c.acknowledged, len(got), err)
		}
	}
}

func TestEveryDamagedByteOfASyncedFrameIsReported(t *testing.T) {
	f := start(t)
	check(t, f.add(0, []byte("a")).Wait())
	data, err := disk.ReadFile(f.mem, fileName(1))
	check(t, err)
	for at := range frameHeaderSize + writeHeaderSize + 1 {
		image, damaged := f.mem.AfterKill(), bytes.Clone(data)
		damaged[at] ^= 1
		check(t, disk.WriteFile(image, fileName(1), damaged))
		if _, err := replay(image, 1); !disk.IsDamage(err) {
			t.Fatalf("byte %d: got %v", at, err)
		}
	}
}

func TestFramesInsideATornRecordAreNotTakenForTheLogsOwn(t *testing.T) {
	f := start(t)
	check(t, f.add(0, []byte("a")).Wait())
	inner := make([]byte, frameHeaderSize)
	sealFrame(inner, 1, 0, 1<<20) // it says that much was synced
	torn := appendWrite(make([]byte, frameHeaderSize), Write{Size: frameHeaderSize, Data: inner})
	_, err := f.file.WriteAt(torn, f.file.size)
	check(t, err)
	wantReplay(t, f.mem.AfterKill(), 1, "0:a")
}

func TestGenerations(t *testing.T) {
	f := start(t)
	for i := range int64(3) {
		check(t, f.add(i, []byte("a")).Wait())
		f.rotate()
	}
	wantReplay(t, f.mem, 2, "1:a", "2:a")
	check(t, f.DropBefore(3))
	wantReplay(t, f.mem, 3, "2:a")
	if _, err := replay(f.mem, 2); !disk.IsDamage(err) {
		t.Errorf("a missing generation gave %v", err)
	}
}

func TestWithNoRoomOrNoFileTheSegmentIsSyncedInstead(t *testing.T) {
	for _, f := range []*fixture{start(t), startUnrotated(t)} {
		f.mem.SetCapacity(10)
		if check(t, f.add(0, []byte("a")).Wait()); f.segment.syncs != 1 {
			t.Error("a write was acknowledged that is durable nowhere")
		}
		f.mem.SetCapacity(0)
		f.rotate()
		check(t, f.add(1, []byte("b")).Wait())
		wantReplay(t, f.mem.AfterPowerLoss(1), 1, "1:b")
	}
}

func TestASyncWaitsForAFileHandleButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		f.segment.errs = slices.Repeat([]error{syscall.EMFILE}, 100)
		check(t, f.add(0, make([]byte, copyLimit)).Wait())

		f.segment.errs = slices.Repeat([]error{syscall.EMFILE}, 10_000)
		began := time.Now()
		if err := f.add(1, make([]byte, copyLimit)).Wait(); !disk.IsOutOfFiles(err) || time.Since(began) != handleTimeout || len(f.failures) != 1 {
			t.Errorf("got %v after %v, and the failures %v", err, time.Since(began), f.failures)
		}
	})
}

func TestNothingIsAcknowledgedAfterAFailedSync(t *testing.T) {
	f := start(t)
	f.segment.errs = []error{&disk.SyncError{Err: syscall.EIO}}
	for i, size := range []int{copyLimit, 1} {
		if err := f.add(int64(i), make([]byte, size)).Wait(); !errors.Is(err, syscall.EIO) {
			t.Errorf("write %d gave %v", i, err)
		}
	}
	if len(f.durable) > 0 || len(f.failures) != 1 {
		t.Errorf("reported as durable: %v; failures: %v", f.durable, f.failures)
	}
}
