// Package journal remembers what each change to a group replaced, so that it
// can be undone.
//
// Each entry is a file of its own, named by its number, that is written aside,
// synced and renamed into place. A kill therefore leaves whole entries only,
// readers need no lock, and damage to one file spares the rest.
package journal

import (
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
	"time"

	"github.com/gofrs/flock"

	"example.com/tidemark/internal/files"
)

// Journal is a directory of entries. Any number of processes may share it.
type Journal struct{ dir string }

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

// LockGroup waits until no other user of the journal is changing the group.
// The system releases the lock if the process dies.
func (j *Journal) LockGroup(ctx context.Context, group string) (unlock func(), err error) {
	// Groups share 256 lock files, since a lock file can never safely be removed.
	return j.lock(ctx, fmt.Sprintf("group-%02x", byte(crc32.ChecksumIEEE([]byte(group)))))
}

func (j *Journal) lock(ctx context.Context, name string) (unlock func(), err error) {
	dir := filepath.Join(j.dir, "locks")
	if err := files.MkdirAll(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, name))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("waiting for another command to release %s: %w", lock.Path(), err)
		}
		return nil, err
	}
	return func() { lock.Close() }, nil
}

// Append gives e the next number and returns once it is on disk.
func (j *Journal) Append(ctx context.Context, e *Entry) error {
	unlock, err := j.lock(ctx, "append")
	if err != nil {
		return err
	}
	defer unlock()
	ids, err := j.ids()
	if err != nil {
		return err
	}
	e.ID = slices.Max(append(ids, 0)) + 1
	return j.Update(e)
}

// Update replaces an entry that this process appended.
func (j *Journal) Update(e *Entry) error {
	data, err := encode(e)
	if err != nil {
		return err
	}
	return files.Replace(j.path(e.ID), data)
}

// Unreadable is an entry whose file is damaged or of a newer format.
type Unreadable struct {
	ID  int
	Err error
}

// History is the content of a journal, oldest first.
type History struct {
	Entries    []Entry
	Unreadable []Unreadable
}

// Read returns every entry.
func (j *Journal) Read() (History, error) {
	ids, err := j.ids()
	if err != nil {
		return History{}, err
	}
	var h History
	for _, id := range ids {
		if e, err := j.read(id); err != nil {
			h.Unreadable = append(h.Unreadable, Unreadable{id, fmt.Errorf("cannot read journal entry %s: %w", j.path(id), err)})
		} else {
			h.Entries = append(h.Entries, e)
		}
	}
	return h, nil
}

// UndoneBy maps each entry that stands reversed to the entry that reversed it.
// An undo counts if it was completed and has not been undone in turn.
func (h History) UndoneBy() map[int]int {
	by := map[int]int{}
	for _, e := range slices.Backward(h.Entries) {
		if e.Undoes != 0 && e.Status == Done && by[e.ID] == 0 {
			by[e.Undoes] = e.ID
		}
	}
	return by
}

func (j *Journal) read(id int) (Entry, error) {
	data, err := os.ReadFile(j.path(id))
	if err != nil {
		return Entry{}, err
	}
	e, err := decode(data)
	if err == nil && e.ID != id {
		err = fmt.Errorf("it holds entry %d", e.ID)
	}
	return e, err
}

func (j *Journal) path(id int) string {
	return filepath.Join(j.dir, fileName(id))
}

func fileName(id int) string { return fmt.Sprintf("%06d.json", id) }

func (j *Journal) ids() ([]int, error) {
	files, err := os.ReadDir(j.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []int
	for _, file := range files {
		id, err := strconv.Atoi(strings.TrimSuffix(file.Name(), ".json"))
		if err == nil && id > 0 && file.Name() == fileName(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}
