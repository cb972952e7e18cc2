package cluster

import (
	"context"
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

// Writable returns nil if the cluster may be written to, by connect.Target's rule.
// Whatever writes asks first. A yes is remembered.
func (c *Cluster) Writable(ctx context.Context) error {
	if c.target == nil || c.writable.Load() {
		return nil
	}
	err := c.target.Writable(ctx, c.client, func() (connect.Identity, error) {
		m, err := c.Metadata(ctx)
		identity := connect.Identity{ID: m.ClusterID}
		for _, b := range m.Brokers {
			identity.Advertised = append(identity.Advertised, b.Addr())
		}
		return identity, err
	})
	c.writable.Store(err == nil)
	return err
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
