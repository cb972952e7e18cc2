package config

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"example.com/tidemark/internal/text"
)

// Cluster gives a name to a Kafka cluster.
type Cluster struct {
	Name             string       `yaml:"name"`
	BootstrapServers List[string] `yaml:"bootstrap_servers"`
	CommandConfig    string       `yaml:"command_config"` // once loaded, no longer relative to the file
	ClusterID        string       `yaml:"cluster_id"`
	ReadOnly         Bool         `yaml:"read_only"`
	Monitor          string       `yaml:"monitor"`
	SchemaRegistry   string       `yaml:"schema_registry"`
}

// ClusterNames lists the clusters in the file's order.
func (f *File) ClusterNames() []string {
	names := make([]string, len(f.Clusters))
	for i, c := range f.Clusters {
		names[i] = c.Name
	}
	return names
}

// Cluster finds a cluster by its name.
func (f *File) Cluster(name string) (Cluster, error) {
	names := f.ClusterNames()
	// An editor and a terminal may spell an accent differently.
	if i := slices.IndexFunc(names, func(n string) bool { return norm.NFC.String(n) == norm.NFC.String(name) }); i >= 0 {
		return f.Clusters[i], nil
	}
	switch near, found := text.Nearest(name, names); {
	case f.path == "":
		return Cluster{}, fmt.Errorf("no cluster is named %q: there is no tidemark.yaml; name one with --config or %s", name, EnvFile)
	case len(names) == 0:
		return Cluster{}, fmt.Errorf("no cluster is named %q: %s has no clusters", name, f.path)
	case found:
		return Cluster{}, fmt.Errorf("no cluster is named %q in %s; did you mean %s?", name, f.path, near)
	}
	return Cluster{}, fmt.Errorf("no cluster is named %q in %s; it has %s", name, f.path, strings.Join(names, ", "))
}

// CheckClusterNames refuses a list, at p, that names a cluster which the file does not have.
func (p Place) CheckClusterNames(names []string) error {
	known := p.file.ClusterNames()
	for i, name := range names {
		switch {
		case len(known) == 0:
			return p.At(i).Errorf("%s is not a cluster: the file names none", Quote(name))
		case !slices.Contains(known, name):
			return p.At(i).Errorf("%s is not one of %s", Quote(name), strings.Join(known, ", "))
		}
	}
	return nil
}

var clusterName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\d_][\pL\pM\d_ .-]{0,39}$`) })

// checkClusters is part of loading, since every command depends on it for its choice of cluster.
func (f *File) checkClusters() error {
	named := map[string]bool{}
	for i := range f.Clusters {
		c, at := &f.Clusters[i], f.At("clusters", i)
		switch {
		case c.Name == "":
			return at.Errorf("a cluster needs a name")
		case !clusterName().MatchString(c.Name):
			return at.At("name").Errorf("a name has up to 40 letters, digits, spaces and . _ -, and starts with a letter or a digit")
		case named[c.Name]:
			return at.At("name").Errorf("two clusters are named %q", c.Name)
		case len(c.BootstrapServers) == 0 && c.CommandConfig == "":
			return at.Errorf("a cluster needs bootstrap_servers, or a command_config that has them")
		}
		if err := CheckURL(c.Monitor); c.Monitor != "" && err != nil {
			return at.At("monitor").Errorf("%w", err)
		}
		if err := CheckURL(c.SchemaRegistry); c.SchemaRegistry != "" && err != nil {
			return at.At("schema_registry").Errorf("%w", err)
		}
		named[c.Name] = true
		if c.CommandConfig != "" && !strings.HasPrefix(filepath.ToSlash(c.CommandConfig), "~/") {
			c.CommandConfig = f.beside(c.CommandConfig)
		}
	}
	return nil
}

// beside resolves a path that the file gives.
func (f *File) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.path), path)
}

// CheckURL accepts the address of an HTTP service. Its error does not quote it.
func CheckURL(s string) error {
	u, err := url.Parse(s)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsFunc(s, unicode.IsSpace) {
		return errors.New("want a URL that starts with http:// or https://, with a host and no spaces")
	}
	return nil
}
