package harness

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// peers holds one directory for each thing to install, with its pinned versions.
//
//go:embed peers
var peers embed.FS

const installTimeout = 15 * time.Minute

// cached returns the cache directory for name and key, calling fill if no test
// binary has completed it yet. It is filled in place, under a lock, because
// virtual environments and class archives record their own paths.
func cached(t testing.TB, name, key string, fill func(dir string)) string {
	t.Helper()
	root, err := os.UserCacheDir()
	check(t, err)
	sum := sha256.Sum256([]byte(key))
	dir := filepath.Join(root, "tidemark-test", fmt.Sprintf("%s-%x", name, sum[:6]))
	check(t, os.MkdirAll(filepath.Dir(dir), 0o755))

	lock, err := os.Create(dir + ".lock")
	check(t, err)
	defer lock.Close()
	check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	marker := filepath.Join(dir, ".complete")
	if _, err := os.Stat(marker); err == nil {
		return dir
	}
	check(t, os.RemoveAll(dir))
	check(t, os.Mkdir(dir, 0o755))
	fill(dir)
	check(t, os.WriteFile(marker, nil, 0o644))
	return dir
}

// installPeer copies peers/name into the cache and runs the installers there,
// once for each version of those files.
func installPeer(t testing.TB, name string, installers ...Command) string {
	t.Helper()
	return installVariant(t, name, "", installers...)
}

// installVariant is installPeer for files that can install more than one thing.
func installVariant(t testing.TB, name, variant string, installers ...Command) string {
	t.Helper()
	files, err := fs.Sub(peers, path.Join("peers", name))
	check(t, err)
	entries, err := fs.ReadDir(files, ".")
	check(t, err)
	key := []byte(variant)
	for _, entry := range entries {
		content, err := fs.ReadFile(files, entry.Name())
		check(t, err)
		key = append(key, content...)
	}
	return cached(t, name, string(key), func(dir string) {
		check(t, os.CopyFS(dir, files))
		for _, installer := range installers {
			installer.Timeout = installTimeout
			installer.In(dir).Output(t)
		}
	})
}

// WriteFile writes a file into a new temporary directory and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}
