package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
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

// IsReadOnly reports whether err is a *ReadOnlyError.
func IsReadOnly(err error) bool {
	_, is := errors.AsType[*ReadOnlyError](err)
	return is
}

// Writable is the one rule for every write: the cluster is not read-only, by whatever address
// it was reached, and the bootstrap servers lead to no other. It asks the cluster only if it must.
func (t *Target) Writable(ctx context.Context, client *kgo.Client, ask func() (Identity, error)) error {
	if t.ReadOnly {
		return &ReadOnlyError{Name: t.Name}
	}
	settings, err := t.Settings()
	if err != nil || len(t.Protected) == 0 && len(settings.seeds) < 2 {
		return err
	}
	identity, err := ask()
	if err != nil {
		return fmt.Errorf("cannot tell whether the cluster may be written to: %w", err)
	}
	if mixed := settings.compareSeeds(ctx, client, identity, "", probeTimeout); mixed != nil {
		return mixed
	}
	return cmp.Or(t.recognise(identity), context.Cause(ctx))
}

// recognise returns a *ReadOnlyError if the cluster is one of the Protected.
func (t *Target) recognise(identity Identity) error {
	reached := slices.Concat(t.Addresses(), identity.Advertised)
	for _, p := range t.Protected {
		if p.ClusterID != "" && p.ClusterID == identity.ID {
			return &ReadOnlyError{Name: p.Name, Clue: "the id " + identity.ID}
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
