// Package disk is the broker's only way to storage: a real directory, or one in memory that can lose power.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"syscall"
)

// ErrLocked means that another broker holds the directory.
var ErrLocked = errors.New("in use by another broker")

// FS is one directory tree. Names are slash-separated and relative to its root, ".".
//
// A file's content is durable once the file is synced. Its name is durable once its directory is synced.
type FS interface {
	// Create opens a file for reading and writing, and empties it if it exists.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	Rename(from, to string) error
	// Remove deletes a file, or a directory with all that is in it. A missing one is no error.
	Remove(name string) error
	// Mkdir makes a directory. An existing one is no error.
	Mkdir(name string) error
	// List returns a directory's entries in name order.
	List(dir string) ([]Entry, error)
	SyncDir(dir string) error
	// Lock keeps other brokers out until the result is closed.
	Lock(name string) (io.Closer, error)
	// Path returns the name as a person would find it, for messages.
	Path(name string) string
}

// File is an open file. Its methods may be called at the same time.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// Entry is a name in a directory, with its size if it is a file.
type Entry struct {
	Name string
	Size int64
}

// SyncError is a failed sync. The system may have dropped the data and would report the next
// sync as a success, so nothing more can be acknowledged.
type SyncError struct{ Err error }

func (e *SyncError) Error() string { return "the disk failed to sync: " + e.Err.Error() }
func (e *SyncError) Unwrap() error { return e.Err }

// DamageError is data that was once stored whole and no longer is.
type DamageError struct {
	Path     string
	Position int64
	Cause    string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s", e.Path, e.Position, e.Cause)
}

// Damage returns a DamageError for the named file.
func Damage(dir FS, name string, position int64, format string, args ...any) error {
	return &DamageError{Path: dir.Path(name), Position: position, Cause: fmt.Sprintf(format, args...)}
}

// ReadFile returns a file's whole content.
func ReadFile(dir FS, name string) ([]byte, error) {
	f, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	_, err = f.ReadAt(data, 0)
	return data, err
}

// WriteFile writes a file without syncing it, and leaves nothing behind if that fails.
func WriteFile(dir FS, name string, data []byte) error {
	return write(dir, name, data, false)
}

// WriteSynced is WriteFile with a sync of the content. The name is not synced.
func WriteSynced(dir FS, name string, data []byte) error {
	return write(dir, name, data, true)
}

// DraftSuffix ends the name of a file that Replace has yet to rename.
const DraftSuffix = ".draft"

// Replace gives a file new content durably. After a crash it holds the old content or the new.
func Replace(dir FS, name string, data []byte) error {
	if err := WriteSynced(dir, name+DraftSuffix, data); err != nil {
		return err
	}
	if err := dir.Rename(name+DraftSuffix, name); err != nil {
		return err
	}
	err := dir.SyncDir(path.Dir(name))
	if err != nil && !IsSyncFailure(err) {
		return &SyncError{err} // whatever the cause, either content may now be the one that lasts
	}
	return err
}

func write(dir FS, name string, data []byte, sync bool) error {
	f, err := dir.Create(name)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil && sync {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, dir.Remove(name))
	}
	return nil
}

// IsMissing reports whether err says that a file or directory does not exist.
func IsMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// IsFull reports whether err says that the disk, or the user's quota on it, is full.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// IsOutOfFiles reports whether err says that the process, or the system, has no file handle left.
func IsOutOfFiles(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// IsSyncFailure reports whether err holds a SyncError.
func IsSyncFailure(err error) bool {
	_, ok := errors.AsType[*SyncError](err)
	return ok
}

func copyRange(w io.Writer, f File, position, size int64) error {
	_, err := io.CopyN(w, io.NewSectionReader(f, position, size), size)
	return err
}

// IsDamage reports whether err holds a DamageError.
func IsDamage(err error) bool {
	_, ok := errors.AsType[*DamageError](err)
	return ok
}
