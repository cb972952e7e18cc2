package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/connect"
)

// Open connects to a target within its timeout. The caller closes the Client. A request
// gets a third of the timeout, so that a frozen broker leaves time for the rest.
func Open(ctx context.Context, target *connect.Target, extra ...kgo.Opt) (*Cluster, error) {
	settings, err := target.Settings()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, target.Timeout)
	defer cancel()
	patience := min(target.Timeout/3, time.Minute)
	// kgo has a limit of its own, which must not be the shorter one.
	limit := kgo.RequestTimeoutOverhead(max(patience, 10*time.Second))
	client, err := settings.Connect(ctx, append([]kgo.Opt{limit}, extra...)...)
	if err != nil {
		return nil, err
	}
	c := New(client, Options{RequestTimeout: patience, Explain: settings.Explain})
	c.target = target
	return c, nil
}

// Name returns the cluster's name in tidemark.yaml, or "" if it was not opened by one.
func (c *Cluster) Name() string {
	if c.target == nil {
		return ""
	}
	return c.target.Name
}

// Writable returns nil if the cluster may be written to, and a *connect.ReadOnlyError if
// it may not. Whatever writes asks first.
func (c *Cluster) Writable(ctx context.Context) error {
	if c.target == nil {
		return nil
	}
	if c.target.ReadOnly || len(c.target.Protected) == 0 {
		return c.target.Writable("", nil)
	}
	m, err := c.Metadata(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether the cluster is read-only: %w", err)
	}
	advertised := make([]string, len(m.Brokers))
	for i, b := range m.Brokers {
		advertised[i] = b.Addr()
	}
	return c.target.Writable(m.ClusterID, advertised)
}

// checkID is asked of every Metadata, since a client outlives the cluster behind its address.
func (c *Cluster) checkID(id string) error {
	if c.target == nil {
		return nil
	}
	settings, err := c.target.Settings()
	if err != nil {
		return err
	}
	return settings.CheckID(id)
}
