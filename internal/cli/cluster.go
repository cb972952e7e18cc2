package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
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
	return cluster.New(client, cluster.Options{Patience: patience, Explain: c.explain}), nil
}

// withDeadline bounds a whole reading by --timeout, plus any time that is to be
// spent watching. What it cuts off says so.
func (c *clientFlags) withDeadline(ctx context.Context, watching time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.timeout+watching, fmt.Errorf("not read within --timeout %s", c.timeout))
}

// publicProperties are the -X keys whose values may be repeated in a suggestion.
var publicProperties = []string{
	"bootstrap.servers", "metadata.broker.list", "client.id", "security.protocol", "sasl.mechanism", "sasl.mechanisms",
	"sasl.username", "ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification",
	"ssl.ca.location", "ssl.certificate.location", "ssl.key.location",
	"ssl.keystore.location", "ssl.keystore.type", "ssl.truststore.location", "ssl.truststore.type",
}

// suggest returns a command to paste, such as "tidemark group peek GROUP --topic
// t:0", that reaches the same cluster. Any -X value that might be a secret is
// left for the user to fill in.
func (c *clientFlags) suggest(command string, operands []string, flags ...string) string {
	flags = slices.Clone(flags)
	if c.bootstrap != "" {
		flags = append(flags, "-b", c.bootstrap)
	}
	if c.configFile != "" {
		flags = append(flags, "--command-config", c.configFile)
	}
	for _, override := range c.overrides {
		if key, value, _ := strings.Cut(override, "="); value != "" && !slices.Contains(publicProperties, key) {
			override = key + "=..."
		}
		flags = append(flags, "-X", override)
	}
	words := slices.Concat(operands, flags)
	if slices.ContainsFunc(operands, func(s string) bool { return strings.HasPrefix(s, "-") }) {
		words = slices.Concat(flags, []string{"--"}, operands)
	}
	return strings.TrimSpace("tidemark " + command + " " + text.ShellJoin(words...))
}
