package harness

import "testing"

// Restart starts all nodes of a cluster that was killed or stopped. They start
// together, since none is ready until most are there.
func (c *Cluster) Restart(t testing.TB) {
	t.Helper()
	for _, n := range c.nodes {
		n.launch(t)
	}
	for _, n := range c.nodes {
		n.awaitReady(t)
	}
}
