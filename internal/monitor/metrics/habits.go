package metrics

import "example.com/tidemark/internal/monitor"

// habitFamilies are what the judge has learnt of each group, and been told of it.
var habitFamilies = []groupFamily{
	{family{"tidemark_group_ignored", "1 if the group is to raise no alert. Other groups have no series."},
		func(g *monitor.Group) float64 { return only(g.Ignored, 1) }},
	{family{"tidemark_group_waited_seconds", "How long the oldest unread record has been in the log, by watching."},
		func(g *monitor.Group) float64 { return known(g.Waited) }},
	{family{"tidemark_group_last_commit_timestamp_seconds", "When the group was last known to commit."},
		func(g *monitor.Group) float64 { return timestamp(g.LastCommitAt) }},
	{family{"tidemark_group_commit_interval_seconds", "The usual time between the group's commits."},
		func(g *monitor.Group) float64 { return known(g.CommitInterval) }},
	{family{"tidemark_group_rebalances_total", "Rebalances seen since the monitor started."},
		func(g *monitor.Group) float64 { return only(!g.Unreadable, float64(g.Rebalances.Total)) }},
}

func (x *scrape) habitFamilies() {
	for _, f := range habitFamilies {
		x.eachGroup(f, groupLabel)
	}
	if x.ConfigFailure != nil {
		x.single(family{"tidemark_config_last_reload_successful", "0 if tidemark.yaml could not be reloaded, so that older settings are in use."}, nil, truth(x.ConfigFailure() == nil))
	}
}
