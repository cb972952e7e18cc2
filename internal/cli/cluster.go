package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/present"
)

// cluster connects for batched reads. The caller closes its Client. A request
// gets a third of --timeout, so that a frozen broker leaves time for the rest.
func (c *clientFlags) cluster(ctx context.Context, extra ...kgo.Opt) (*cluster.Cluster, error) {
	patience := min(c.timeout/3, time.Minute)
	// kgo has a limit of its own, which must not be the shorter one.
	limit := kgo.RequestTimeoutOverhead(max(patience, 10*time.Second))
	client, err := c.connect(ctx, append([]kgo.Opt{limit}, extra...)...)
	if err != nil {
		return nil, err
	}
	return cluster.New(client, cluster.Options{RequestTimeout: patience, Explain: c.explain}), nil
}

// withDeadline bounds a whole reading by --timeout, plus any time that is to be
// spent watching. What it cuts off says so.
func (c *clientFlags) withDeadline(ctx context.Context, watching time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.timeout+watching, fmt.Errorf("not read within --timeout %s", c.timeout))
}

// target is how a suggested command reaches the cluster that these flags name.
func (c *clientFlags) target() present.Target {
	return present.Target{Bootstrap: c.bootstrap, CommandConfig: c.configFile, Properties: c.overrides}
}

func (c *clientFlags) suggest(command string, operands []string, flags ...string) string {
	return c.target().Command(command, operands, flags...)
}
