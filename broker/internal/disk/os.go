package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// Records may be private, so only the broker's user can read them.
const (
	dirMode  = 0o700
	fileMode = 0o600
)

type osDir struct{ root string }

// OpenDir returns the real directory at root, which it creates if need be.
func OpenDir(root string) (FS, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	return osDir{root}, makeDurableDir(root)
}

func makeDurableDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !IsMissing(err) || parent == dir {
		return err
	}
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := (osDir{dir}).Mkdir("."); err != nil {
		return err
	}
	return osDir{parent}.SyncDir(".")
}

func (d osDir) Path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func (d osDir) Create(name string) (File, error) { return d.open(name, os.O_CREATE|os.O_TRUNC) }
func (d osDir) Open(name string) (File, error)   { return d.open(name, 0) }

func (d osDir) open(name string, flags int) (File, error) {
	f, err := os.OpenFile(d.Path(name), os.O_RDWR|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (d osDir) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }
func (d osDir) Remove(name string) error     { return os.RemoveAll(d.Path(name)) }

func (d osDir) Mkdir(name string) error {
	if err := os.Mkdir(d.Path(name), dirMode); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (d osDir) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(d.Path(dir))
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(found))
	for _, entry := range found {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Name: entry.Name(), Size: info.Size()})
	}
	return entries, nil
}

func (d osDir) SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no call for this
	}
	f, err := os.Open(d.Path(dir))
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); err != nil {
		return &SyncError{err}
	}
	return nil
}

func (d osDir) Lock(name string) (io.Closer, error) {
	lock := flock.New(d.Path(name))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrLocked
	}
	return lock, nil
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f osFile) Sync() error {
	if err := syncData(f.File); err != nil {
		return &SyncError{err}
	}
	return nil
}
