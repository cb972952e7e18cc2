package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/tidemark/internal/files"
)

const preferencesVersion = 1

// preferences hold the default cluster of each tidemark.yaml. They are kept apart
// from that file, which people write by hand and may share.
type preferences struct {
	Version  int               `json:"version"`
	Clusters map[string]string `json:"default_clusters"` // by the file's absolute path
}

func preferencesPath(stateDir string) string { return filepath.Join(stateDir, "clusters.json") }

func readPreferences(stateDir string) (preferences, error) {
	p, path := preferences{Version: preferencesVersion}, preferencesPath(stateDir)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err == nil && p.Version != preferencesVersion {
		err = fmt.Errorf("it has version %d, and this Tidemark reads only %d", p.Version, preferencesVersion)
	}
	if err != nil {
		return p, fmt.Errorf("cannot read the default cluster from %s, which may be deleted: %w", path, err)
	}
	return p, nil
}

// DefaultCluster returns the name that SetDefaultCluster stored for this file, or "".
func (f *File) DefaultCluster(stateDir string) (string, error) {
	p, err := readPreferences(stateDir)
	if err != nil {
		return "", err
	}
	key, err := filepath.Abs(f.path)
	return p.Clusters[key], err
}

// SetDefaultCluster stores a name in the user's state directory, and leaves the file as it is.
func (f *File) SetDefaultCluster(stateDir, name string) error {
	p, err := readPreferences(stateDir)
	if err != nil {
		return err
	}
	key, err := filepath.Abs(f.path)
	if err != nil {
		return err
	}
	if p.Clusters == nil {
		p.Clusters = map[string]string{}
	}
	p.Clusters[key] = name
	data, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	if err := files.MkdirAll(stateDir); err != nil {
		return err
	}
	return files.Replace(preferencesPath(stateDir), append(data, '\n'))
}
