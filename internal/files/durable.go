// Package files finds where the user keeps data, and writes small files that are on disk when the call returns.
// They are private to the user.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Create writes a new file. It fails with fs.ErrExist if there is one already.
func Create(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := fill(file, data); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return syncDir(filepath.Dir(path))
}

// Replace writes path so that a crash leaves the old content or the new, and
// at worst a stray file whose name starts with a dot.
func Replace(path string, data []byte) error { return ReplaceAll(map[string][]byte{path: data}) }

// ReplaceAll is Replace for several paths. They are synced side by side, which lets a
// file system commit them together, and each directory is synced once.
func ReplaceAll(contents map[string][]byte) error {
	var writes errgroup.Group
	writes.SetLimit(16)
	dirs := map[string]bool{}
	for path, data := range contents {
		dirs[filepath.Dir(path)] = true
		writes.Go(func() error { return swapIn(path, data) })
	}
	err := writes.Wait()
	for dir := range dirs {
		if err == nil {
			err = syncDir(dir)
		}
	}
	return err
}

func swapIn(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".*.tmp")
	if err != nil {
		return err
	}
	if err = fill(file, data); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// MkdirAll creates a directory and any missing parents.
func MkdirAll(dir string) error {
	_, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := MkdirAll(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func fill(file *os.File, data []byte) error {
	_, err := file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a directory.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
