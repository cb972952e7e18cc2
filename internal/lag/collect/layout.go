package collect

import (
	"slices"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

// layOut gives each group a position on every partition of its topics, and on any
// other that it claims.
func (r *round) layOut(topics map[string]cluster.Result[cluster.Topic]) {
	logs := map[string][]*lag.Log{} // by topic and partition
	for _, g := range r.groups {
		names, size := r.topicsOf(g), 0
		for _, name := range names {
			if _, made := logs[name]; !made {
				logs[name] = r.logsOf(topics[name].Value.Partitions())
			}
			size += len(logs[name])
		}
		l := layout{round: r, rows: make([]lag.Position, 0, size), runs: make(map[string]run, len(names))}
		for _, name := range names {
			l.runs[name] = run{len(l.rows), len(logs[name])}
			for _, log := range logs[name] {
				l.rows = append(l.rows, lag.Position{Log: log, Committed: lag.NoCommit})
			}
		}
		g.Positions, g.commits = l.fill(g), nil
	}
}

func (r *round) logsOf(partitions []cluster.Partition) []*lag.Log {
	logs := make([]*lag.Log, len(partitions))
	for i, p := range partitions {
		logs[i] = r.logOf(p)
	}
	return logs
}

func (r *round) logOf(p cluster.Partition) *lag.Log {
	if r.current[p] == nil {
		r.current[p] = &lag.Log{Topic: p.Topic, TopicID: r.reading.Topics[p.Topic].ID, Partition: p.ID}
	}
	return r.current[p]
}

// layout is one group's rows in the making.
type layout struct {
	*round
	rows []lag.Position
	runs map[string]run
	// Rows are asked for topic by topic, so the last run is most often the next.
	lastTopic string
	lastRun   run
	// strays finds the rows on partitions that the metadata lacks.
	strays map[cluster.Partition]int
}

// run is where a topic's partitions lie among the rows, in order.
type run struct{ first, length int }

func (l *layout) fill(g *group) []lag.Position {
	for _, c := range g.commits {
		row := l.row(c.Partition)
		row.Committed, row.LeaderEpoch, row.Metadata = c.Offset, c.LeaderEpoch, c.Metadata
	}
	for i, m := range g.Members {
		for _, a := range m.Assignment {
			if _, shown := l.runs[a.Topic]; shown {
				for _, id := range a.Partitions {
					l.row(cluster.Partition{Topic: a.Topic, ID: id}).Owner = &g.Members[i]
				}
			}
		}
	}
	if len(l.strays) > 0 {
		slices.SortFunc(l.rows, func(a, b lag.Position) int { return a.Log.Name().Compare(b.Log.Name()) })
	}
	return l.rows
}

func (l *layout) row(p cluster.Partition) *lag.Position {
	if p.Topic != l.lastTopic {
		l.lastTopic, l.lastRun = p.Topic, l.runs[p.Topic]
	}
	if p.ID >= 0 && int(p.ID) < l.lastRun.length {
		return &l.rows[l.lastRun.first+int(p.ID)]
	}
	if l.strays == nil {
		l.strays = map[cluster.Partition]int{}
	}
	if _, added := l.strays[p]; !added {
		l.strays[p], l.rows = len(l.rows), append(l.rows, lag.Position{Log: l.logOf(p), Committed: lag.NoCommit})
	}
	return &l.rows[l.strays[p]]
}
