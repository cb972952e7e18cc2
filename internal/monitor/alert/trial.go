package alert

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"
)

// Trial is how a test alert fared on one route.
type Trial struct {
	Route, Type string
	Err         error // nil if the receiver accepted it; it holds no secret
}

// Try sends one test alert to each route, once, and touches no state. Each is sent
// in the name of the first of the clusters that the route is for.
func (c Config) Try(ctx context.Context, clusters []string, now func() time.Time) []Trial {
	client := newClient()
	defer client.CloseIdleConnections()
	trials := make([]Trial, len(c.routes))
	var wg sync.WaitGroup
	for i, r := range c.routes {
		names := clusters
		if r.clusters != nil {
			watched := slices.DeleteFunc(slices.Clone(clusters), func(name string) bool { return !slices.Contains(r.clusters, name) })
			names = slices.Concat(watched, r.clusters)
		}
		d := &Dispatcher{Options: Options{Cluster: names[0], OneOfSeveral: len(clusters) > 1, Now: now}, dashboard: c.dashboard, client: client}
		n := notice{
			ID: rand.Text(), Status: firing, Alert: testAlert, Severity: warning, StartedAt: now().UTC().Truncate(time.Millisecond),
			Summary: "A test of Tidemark's route " + r.name, Reason: "Nothing is wrong. This was sent by tidemark monitor --test-alerts, and no recovery follows it.",
		}
		wg.Go(func() { trials[i] = Trial{r.name, r.kind, d.send(ctx, r, []notice{n})} })
	}
	wg.Wait()
	return trials
}
