package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"syscall"
	"testing"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir disk.FS) *Manifest {
	t.Helper()
	m, err := Open(dir)
	check(t, err)
	return m
}

func create(t testing.TB, dir disk.FS) *Manifest {
	t.Helper()
	check(t, Create(dir, Changes{"first": []byte("entry")}))
	return open(t, dir)
}

func holds(m *Manifest, want Changes) bool {
	return maps.EqualFunc(maps.Collect(m.All()), want, bytes.Equal)
}

func randomChanges(random *rand.Rand) Changes {
	changes := Changes{}
	for range 1 + random.IntN(3) {
		var value []byte
		if random.IntN(4) > 0 {
			value = bytes.Repeat([]byte{byte('a' + random.IntN(26))}, random.IntN(900))
		}
		changes[fmt.Sprint("key", random.IntN(8))] = value
	}
	return changes
}

func with(entries, changes Changes) Changes {
	entries = maps.Clone(entries)
	maps.Copy(entries, changes)
	maps.DeleteFunc(entries, func(_ string, value []byte) bool { return value == nil })
	return entries
}

// The files stay small here, so that every few commits start a new generation.
func TestACommitIsWholeOrAbsentAfterAnyCrash(t *testing.T) {
	for seed := range uint64(20) {
		random, mem := rand.New(rand.NewPCG(seed, 0)), memdisk.New()
		m, before := create(t, mem), Changes{"first": []byte("entry")}
		for range 60 {
			changes := randomChanges(random)
			after := with(before, changes)
			var images []*memdisk.Disk
			mem.BeforeChange(func() { images = append(images, mem.AfterKill(), mem.AfterPowerLoss(random.Uint64())) })
			check(t, m.Commit(changes))
			mem.BeforeChange(nil)
			if !holds(open(t, mem.AfterPowerLoss(random.Uint64())), after) {
				t.Fatalf("seed %d: a commit was lost", seed)
			}
			for _, image := range images {
				found := open(t, image)
				if !holds(found, before) && !holds(found, after) {
					t.Fatalf("seed %d: a crash left part of a commit", seed)
				}
				if !holds(open(t, image.AfterPowerLoss(random.Uint64())), maps.Collect(found.All())) {
					t.Fatalf("seed %d: what one start found, the next did not", seed)
				}
			}
			if before = after; random.IntN(5) == 0 { // go on from one of the crashes
				mem = images[random.IntN(len(images))]
				m = open(t, mem)
				before = maps.Collect(m.All())
			}
		}
		if m.generation < 6 {
			t.Fatalf("seed %d reached only generation %d", seed, m.generation)
		}
	}
}

func TestWhatWasReservedNeedsNoSpaceOrHandle(t *testing.T) {
	mem, random := memdisk.New(), rand.New(rand.NewPCG(1, 0))
	m, want := create(t, mem), Changes{"first": []byte("entry")}
	m.Expect(8 * 1000)
	check(t, m.Reserve())
	mem.Fill()
	mem.SetOpenLimit(1)
	for range 1000 {
		changes := randomChanges(random)
		check(t, m.Commit(changes))
		want = with(want, changes)
	}
	if !holds(open(t, mem.AfterPowerLoss(1)), want) {
		t.Error("commits were lost")
	}
	used := mem.Used()
	mem.SetCapacity(used + 1000)
	m.Expect(1 << 20)
	if err := m.Reserve(); !disk.IsFull(err) || mem.Used() != used {
		t.Errorf("reserving too much gave %v, and took %d bytes", err, mem.Used()-used)
	}
	if err := m.Commit(Changes{"large": make([]byte, 1<<20)}); !disk.IsFull(err) || mem.Used() != used || !holds(m, want) {
		t.Errorf("committing too much gave %v, and took %d bytes", err, mem.Used()-used)
	}
}

func TestTheFilesShrinkWithTheMap(t *testing.T) {
	mem := memdisk.New()
	m := create(t, mem)
	check(t, m.Commit(Changes{"large": make([]byte, 1<<20)}))
	check(t, m.Reserve())
	check(t, m.Commit(Changes{"large": nil}))
	check(t, m.Commit(Changes{"small": []byte("entry")}))
	if used := mem.Used(); used > 256<<10 {
		t.Errorf("the files still hold %d bytes", used)
	}
	if !holds(open(t, mem.AfterPowerLoss(1)), Changes{"first": []byte("entry"), "small": []byte("entry")}) {
		t.Error("entries were lost")
	}
}

// copyOnWrite is a full disk on which even overwriting needs space, which only a truncation frees.
type copyOnWrite struct {
	disk.FS
	full *bool
}

type copyOnWriteFile struct {
	disk.File
	full *bool
}

func (d copyOnWrite) Open(name string) (disk.File, error) {
	f, err := d.FS.Open(name)
	return copyOnWriteFile{f, d.full}, err
}

func (f copyOnWriteFile) WriteAt(data []byte, position int64) (int, error) {
	if *f.full {
		return 0, syscall.ENOSPC
	}
	return f.File.WriteAt(data, position)
}

func (f copyOnWriteFile) Truncate(size int64) error {
	before, err := f.Size()
	*f.full = *f.full && size >= before
	return cmp.Or(err, f.File.Truncate(size))
}

func TestTheIdleFileMakesRoomOnACopyOnWriteDisk(t *testing.T) {
	for name, filler := range map[string]int{"append": 0, "rewrite": 4000} {
		mem, full := memdisk.New(), false
		m := create(t, copyOnWrite{mem, &full})
		check(t, m.Commit(Changes{"first": make([]byte, filler)}))
		full = true
		want := Changes{"first": make([]byte, 200)}
		check(t, m.Commit(want))
		if !holds(open(t, mem.AfterPowerLoss(1)), want) {
			t.Errorf("%s: the commit was lost", name)
		}
		if mem.Fill(); !disk.IsFull(m.Reserve()) {
			t.Errorf("%s: the space still counts as reserved", name)
		}
	}
}

func TestDamageIsNeverTakenForAnEarlierState(t *testing.T) {
	mem := memdisk.New()
	m := create(t, mem)
	for _, size := range []int{4000, 200, 10, 20} { // the second starts a new generation
		check(t, m.Commit(Changes{"first": make([]byte, size)}))
	}
	for i, name := range FileNames {
		used := int64(headerSize)
		if m.files[i] == m.active() {
			used = m.end
		}
		data, err := disk.ReadFile(mem, name)
		check(t, err)
		for at := range used {
			flipped := bytes.Clone(data)
			flipped[at] ^= 1
			for _, damaged := range [][]byte{flipped, data[:at]} {
				image := mem.AfterKill()
				check(t, disk.WriteFile(image, name, damaged))
				if _, err := Open(image); !disk.IsDamage(err) || image.OpenFiles() > 0 {
					t.Fatalf("%s, at byte %d: got %v, with %d files left open", name, at, err, image.OpenFiles())
				}
			}
		}
	}
}
