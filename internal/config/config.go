// Package config reads tidemark.yaml into plain structs. It checks the file's shape, and leaves
// defaults and rules to the package that uses each section. Errors name the line and quote no secret.
//
// A new section is a field of File, and a struct with yaml tags. Its user reports a bad value
// through File.At.
package config

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"example.com/tidemark/internal/text"
)

const (
	version     = "1"
	maxFileSize = 1 << 20
)

// File is a tidemark.yaml. A key that was left out has its zero value.
type File struct {
	Version      string        `yaml:"version"`
	DashboardURL string        `yaml:"dashboard_url"`
	Clusters     List[Cluster] `yaml:"clusters"`
	Groups       List[Group]   `yaml:"groups"`
	Alerts       List[Route]   `yaml:"alerts"`

	path string
	root *yaml.Node
}

// Route sends the alerts of some groups to one receiver.
type Route struct {
	Name          string            `yaml:"name"`
	Type          string            `yaml:"type"`
	URL           string            `yaml:"url"`
	URLEnv        string            `yaml:"url_env"`
	URLFile       string            `yaml:"url_file"`
	Token         string            `yaml:"token"`
	TokenEnv      string            `yaml:"token_env"`
	TokenFile     string            `yaml:"token_file"`
	Clusters      Words             `yaml:"clusters"`
	Groups        Patterns          `yaml:"groups"`
	ExcludeGroups Patterns          `yaml:"exclude_groups"`
	Verdicts      Words             `yaml:"verdicts"`
	Hold          *Duration         `yaml:"hold"`
	Blind         *Bool             `yaml:"blind"`
	Labels        map[string]string `yaml:"labels"`
}

// Load reads a file. It looks up no secret, so a command needs only those that it uses.
func Load(path string) (*File, error) {
	data, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	f := &File{path: path}
	if err := f.decode(data); err != nil {
		return nil, f.explain(data, err)
	}
	f.root = cmp.Or(f.root, &yaml.Node{Line: 1}) // an empty file has none
	if err := f.checkClusters(); err != nil {
		return nil, err
	}
	return f, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		err = &os.PathError{Op: "read", Path: path, Err: fmt.Errorf("it is over the limit of %d MiB", maxFileSize>>20)}
	}
	return text.Decode(data), err
}
