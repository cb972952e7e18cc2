package service

import (
	"cmp"
	"context"
	"slices"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/monitor/api"
	"example.com/tidemark/internal/timeline"
)

// takeBack names this monitor in the command, as the offsets topic may have been cleaned by the time it is run.
func (c *watchedCluster) takeBack(e timeline.Event, dashboard string) string {
	self, err := api.New(api.Options{URL: cmp.Or(dashboard, c.url)})
	if err != nil {
		return c.Target.TakeBack(e)
	}
	return c.Target.TakeBack(e, "--monitor", self.URLToFillIn())
}

// readJournal returns the changes that were made on the cluster.
func (c *watchedCluster) readJournal(ctx context.Context, conn *cluster.Cluster) ([]journal.Entry, error) {
	engine := c.engine(conn)
	id, err := engine.ClusterID(ctx)
	if err != nil {
		return nil, err
	}
	all, err := engine.History(ctx)
	return slices.DeleteFunc(all.Entries, func(e journal.Entry) bool { return e.ClusterID != id }), err
}
