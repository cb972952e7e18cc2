// Package journal remembers what each change to a group replaced, so that it
// can be undone.
//
// Each entry is a file of its own, named by its number, that is written aside,
// synced and renamed into place. A kill therefore leaves whole entries only,
// readers need no lock, and damage to one file spares the rest.
//
// A cluster that has the Topic holds its entries too, and gives them their numbers.
// The machine that made one keeps a copy in a folder of its own, so that those numbers
// do not disturb the machine's own count.
package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"example.com/tidemark/internal/files"
)

// Journal is a directory of entries. Any number of processes may share it.
type Journal struct {
	dir     string
	decoded sync.Map // by path: the decodedFile, as one command may read the journal many times
	ledgers sync.Map // by cluster id: what has been read of each cluster's topic
}

// At returns the journal in a state directory. Nothing is created until the
// first change.
func At(stateDir string) *Journal {
	return &Journal{dir: filepath.Join(stateDir, "journal")}
}

// StateDir returns TIDEMARK_STATE_DIR, or else Tidemark's part of the user's
// state directory.
func StateDir(getenv func(string) string) (string, error) {
	if dir := getenv("TIDEMARK_STATE_DIR"); dir != "" {
		return dir, nil
	}
	if dir := getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "tidemark"), nil
	}
	base, below := getenv("HOME"), ".local/state"
	switch runtime.GOOS {
	case "windows":
		base, below = getenv("LocalAppData"), ""
	case "darwin":
		below = "Library/Application Support"
	}
	if base == "" {
		return "", errors.New("there is no home directory for the undo journal: set TIDEMARK_STATE_DIR")
	}
	return filepath.Join(base, below, "tidemark"), nil
}

// Dir returns the directory that holds the entries.
func (j *Journal) Dir() string { return j.dir }

// LockGroups waits until no other user of the journal is changing any of the groups.
// The system releases the locks if the process dies.
func (j *Journal) LockGroups(ctx context.Context, groups ...string) (unlock func(), err error) {
	// Groups share 256 lock files, since a lock file can never safely be removed.
	names := make([]string, len(groups))
	for i, group := range groups {
		names[i] = fmt.Sprintf("group-%02x", byte(crc32.ChecksumIEEE([]byte(group))))
	}
	slices.Sort(names) // so that two commands never wait for each other
	return j.lock(ctx, slices.Compact(names)...)
}

func (j *Journal) lock(ctx context.Context, names ...string) (unlock func(), err error) {
	dir := filepath.Join(j.dir, "locks")
	if err := files.MkdirAll(dir); err != nil {
		return nil, err
	}
	var held []*flock.Flock
	unlock = func() {
		for _, lock := range held {
			lock.Close()
		}
	}
	for _, name := range names {
		lock := flock.New(filepath.Join(dir, name))
		if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
			if unlock(); ctx.Err() != nil {
				return nil, fmt.Errorf("waiting for another command to release %s: %w", lock.Path(), err)
			}
			return nil, err
		}
		held = append(held, lock)
	}
	return unlock, nil
}

// Append gives the entries the next numbers and returns once they are on disk. Those
// with no batch start one.
func (j *Journal) Append(ctx context.Context, entries ...*Entry) error {
	unlock, err := j.lock(ctx, "append")
	if err != nil {
		return err
	}
	defer unlock()
	ids, err := j.ids()
	if err != nil {
		return err
	}
	first := slices.Max(append(ids, 0)) + 1
	for i, e := range entries {
		e.ID, e.Batch = first+i, cmp.Or(e.Batch, first)
	}
	return j.Update(entries...)
}

// Update stores entries that this process appended, here or to a Topic.
func (j *Journal) Update(entries ...*Entry) error {
	contents := make(map[string][]byte, len(entries))
	for _, e := range entries {
		data, err := encode(e)
		if err != nil {
			return err
		}
		contents[j.pathOf(e)] = data
	}
	if slices.ContainsFunc(entries, (*Entry).Shared) {
		if err := files.MkdirAll(j.copiesDir()); err != nil {
			return err
		}
	}
	return files.ReplaceAll(contents)
}

// MadeHere reports whether a shared entry comes from a user of this journal.
func (j *Journal) MadeHere(e Entry) bool {
	_, err := os.Stat(j.pathOf(&e))
	return err == nil
}

// Read returns the entries that were made here. Engine.History in package change
// adds those that a cluster shares.
func (j *Journal) Read() (History, error) {
	ids, err := j.ids()
	if err != nil {
		return History{}, err
	}
	var h History
	for _, id := range ids {
		if e, err := j.read(filepath.Join(j.dir, fileName(id))); err != nil {
			h.Unreadable = append(h.Unreadable, Unreadable{id, err})
		} else {
			h.Entries = append(h.Entries, e)
		}
	}
	names, err := namesIn(j.copiesDir())
	var copies []Entry
	for _, name := range names {
		if e, err := j.read(filepath.Join(j.copiesDir(), name)); err != nil {
			h.PassedOver = append(h.PassedOver, err)
		} else {
			copies = append(copies, e)
		}
	}
	slices.SortFunc(copies, func(a, b Entry) int { return cmp.Or(a.Time.Compare(b.Time), a.ID-b.ID) })
	h.Entries = interleave(h.Entries, copies)
	return h, err
}

type decodedFile struct {
	info  fs.FileInfo
	entry Entry
}

func (j *Journal) read(path string) (e Entry, err error) {
	info, err := os.Stat(path)
	if kept, ok := j.decoded.Load(path); ok && err == nil {
		if was := kept.(decodedFile); os.SameFile(was.info, info) && was.info.ModTime().Equal(info.ModTime()) && was.info.Size() == info.Size() {
			return was.entry, nil
		}
	}
	var data []byte
	if err == nil {
		data, err = os.ReadFile(path)
	}
	if err == nil {
		e, err = decode(data)
	}
	if err == nil && j.pathOf(&e) != path {
		err = fmt.Errorf("it holds entry %d", e.ID)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("cannot read journal entry %s: %w", path, err)
	}
	if e.Status != Unknown { // which is about to be replaced
		j.decoded.Store(path, decodedFile{info, e})
	}
	return e, nil
}

func (j *Journal) copiesDir() string { return filepath.Join(j.dir, "shared") }

func (j *Journal) pathOf(e *Entry) string {
	if e.Shared() {
		return filepath.Join(j.copiesDir(), fmt.Sprintf("%d-%s.json", e.ID, e.Token))
	}
	return filepath.Join(j.dir, fileName(e.ID))
}

func fileName(id int) string { return fmt.Sprintf("%06d.json", id) }

func (j *Journal) ids() ([]int, error) {
	names, err := namesIn(j.dir)
	var ids []int
	for _, name := range names {
		id, err := strconv.Atoi(strings.TrimSuffix(name, ".json"))
		if err == nil && id > 0 && name == fileName(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// namesIn lists the JSON files of a directory that need not exist.
func namesIn(dir string) (names []string, err error) {
	found, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range found {
		if strings.HasSuffix(file.Name(), ".json") {
			names = append(names, file.Name())
		}
	}
	return names, nil
}
