package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"go.yaml.in/yaml/v3"
)

// EnvFile is the variable that names the file.
const EnvFile = "TIDEMARK_CONFIG"

// Find loads the file at path, else the one that EnvFile names, else the user's own.
// Only the last may be absent, and then the result is an empty File.
func Find(path string, getenv func(string) string) (*File, error) {
	if path == "" {
		path = getenv(EnvFile)
	}
	if path != "" {
		return Load(path)
	}
	if path = UserPath(getenv); path == "" || absent(path) {
		return Empty(), nil
	}
	return Load(path)
}

// absent is false for a broken link: the file behind it may have made a cluster read-only.
// A service often runs with a home that is not its own, or is no directory.
func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
}

// Empty returns what stands in for no file at all.
func Empty() *File { return &File{root: &yaml.Node{Line: 1}} }

// Path returns where the file was read, or "" if there is none.
func (f *File) Path() string { return f.path }

// UserPath returns where the user's own file belongs, or "" for a user with no home.
func UserPath(getenv func(string) string) string {
	base, below := getenv("HOME"), ".config"
	switch xdg := getenv("XDG_CONFIG_HOME"); {
	case filepath.IsAbs(xdg):
		base, below = xdg, ""
	case runtime.GOOS == "windows":
		base, below = getenv("AppData"), ""
	case runtime.GOOS == "darwin":
		below = "Library/Application Support"
	}
	if base == "" {
		return ""
	}
	return filepath.Join(base, below, "tidemark", "tidemark.yaml")
}
