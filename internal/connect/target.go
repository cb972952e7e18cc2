package connect

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Target is one cluster, and what may be done to it. A program may hold several.
type Target struct {
	Name string // as in tidemark.yaml; empty for a cluster that was given by its address
	Sources
	Timeout time.Duration // for connecting, and for each stage of work that waits
	// Monitor and SchemaRegistry are URLs, if the file gives them. They may hold a login.
	Monitor, SchemaRegistry string
	// ReadOnly forbids every write. So does reaching one of the Protected clusters.
	ReadOnly  bool
	Protected []*Target
	// Warn, if set, is given each warning about the settings, once.
	Warn func(string)

	mu       sync.Mutex
	settings *Settings
}

// Settings loads the settings, and keeps them once that succeeds. It does not touch the network.
func (t *Target) Settings() (*Settings, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.settings != nil {
		return t.settings, nil
	}
	settings, err := Load(t.Sources)
	if err != nil && t.Name != "" {
		return nil, fmt.Errorf("cluster %s: %w", t.Name, err)
	} else if err != nil {
		return nil, err
	}
	if t.settings = settings; t.Warn != nil {
		for _, warning := range settings.Warnings() {
			t.Warn(warning)
		}
	}
	return settings, nil
}

// ReadOnlyError refuses a write to a cluster that tidemark.yaml marks read_only.
type ReadOnlyError struct {
	Name string
	Clue string // how the cluster was recognised, if it was not chosen by its name
}

func (e *ReadOnlyError) Error() string {
	if e.Clue != "" {
		return fmt.Sprintf("%s belongs to cluster %s, which is read-only (read_only in tidemark.yaml)", e.Clue, e.Name)
	}
	return fmt.Sprintf("cluster %s is read-only (read_only in tidemark.yaml)", e.Name)
}

// Writable is the one rule for every write. It returns a *ReadOnlyError, or nil, for the
// target's cluster, which has this id and advertises these addresses.
func (t *Target) Writable(id string, advertised []string) error {
	if t.ReadOnly {
		return &ReadOnlyError{Name: t.Name}
	}
	if len(t.Protected) == 0 {
		return nil
	}
	reached := slices.Concat(t.Addresses(), advertised)
	for _, p := range t.Protected {
		if p.ClusterID != "" && p.ClusterID == id {
			return &ReadOnlyError{Name: p.Name, Clue: "the id " + id}
		}
		for _, address := range p.Addresses() {
			if slices.ContainsFunc(reached, func(other string) bool { return sameAddress(address, other) }) {
				return &ReadOnlyError{Name: p.Name, Clue: "the address " + address}
			}
		}
	}
	return nil
}

// Addresses returns the bootstrap servers, as far as they can be told. It needs neither
// keys nor logins, which the user may lack for a cluster that is only named.
func (t *Target) Addresses() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.settings != nil {
		return t.settings.Bootstrap() // The file may have been a pipe.
	}
	c, err := readConfig(t.Sources)
	if err != nil {
		c = &config{}
	}
	addresses, _ := parseAddresses(c.bootstrap(t.Sources))
	return addresses
}

// sameAddress looks up no name, but knows the spellings of this machine's own.
func sameAddress(a, b string) bool {
	plain := strings.NewReplacer("127.0.0.1:", "localhost:", "[::1]:", "localhost:", ".:", ":")
	return strings.EqualFold(plain.Replace(a), plain.Replace(b))
}

// WrongClusterError says that an address leads to another cluster than the one expected.
type WrongClusterError struct{ Want, Got string }

func (e *WrongClusterError) Error() string {
	return fmt.Sprintf("this is another cluster: its id is %q, and cluster_id in tidemark.yaml is %q", e.Got, e.Want)
}

// CheckID returns a *WrongClusterError unless a cluster with this id is the one expected.
func (s *Settings) CheckID(id string) error {
	if s.clusterID != "" && id != s.clusterID {
		return &WrongClusterError{Want: s.clusterID, Got: id}
	}
	return nil
}
