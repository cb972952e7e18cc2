package lag

import "example.com/tidemark/internal/cluster"

// NotTold is Position.Acknowledged where Kafka gives no lag, as before 4.2.
const NotTold = -1

const notToldError = "the broker does not tell a share group's lag, as Kafka does from 4.2, so records beyond the start offset may have been acknowledged"

// Reached is the commit. Of a share group, it is where that would be had the acknowledgements come in order.
func (p Position) Reached() int64 { return p.Committed + int64(max(p.Acknowledged, 0)) }

// Share reports whether it is a share group.
func (g *GroupState) Share() bool { return g.Type == cluster.TypeShare }

// Share reports whether it is a share group.
func (g *Group) Share() bool { return g.Type != nil && *g.Type == cluster.TypeShare }

// untold reports whether a share group may or may not be done with what lies beyond its start offset.
func (p Position) untold() bool {
	return p.Acknowledged == NotTold && p.Committed < p.Log.HighWatermark
}

// allowForAcknowledged marks what depends on which offsets were acknowledged, as Kafka tells only how many.
// A record that is still to be delivered may lie among them, and be older.
func (r *Row) allowForAcknowledged(p *Position) {
	if p.Acknowledged <= 0 || p.Reached() >= p.Log.HighWatermark {
		return
	}
	r.TimeLagExact, r.TimeLagMax = false, nil
	r.UnreadExact = r.UnreadExact && *r.Unread == *r.Lag
}

// sharedLoads is Loads for a share group, where a partition's records are no one member's.
func (g *Group) sharedLoads() []Load {
	verdicts := make(map[cluster.Partition]Verdict, len(g.Rows))
	for i := range g.Rows {
		verdicts[cluster.Partition{Topic: g.Rows[i].Topic, ID: g.Rows[i].Partition}] = g.Rows[i].Verdict
	}
	loads := make([]Load, len(g.Members))
	for i := range g.Members {
		l := Load{Member: &g.Members[i], Verdict: OK}
		for _, a := range l.Member.Assignment {
			for _, id := range a.Partitions {
				if verdict, shown := verdicts[cluster.Partition{Topic: a.Topic, ID: id}]; shown {
					l.Partitions, l.Verdict = l.Partitions+1, max(l.Verdict, verdict)
				}
			}
		}
		loads[i] = l
	}
	return loads
}

// Terms are the words for where a group stands, as a share group makes no commits.
type Terms struct {
	// Position is a noun, and the next three are forms of the verb that moves it.
	Position                   string
	Commit, Commits, Committed string
	// Reset is the setting that decides where it starts with no position.
	Reset string
}

// TermsOf returns the words for a share group, or for any other.
func TermsOf(share bool) Terms {
	if share {
		return Terms{"start offset", "acknowledge records", "acknowledges records", "acknowledged records", "share.auto.offset.reset"}
	}
	return Terms{"commit", "commit", "commits", "committed", "auto.offset.reset"}
}

func (g *GroupState) terms() Terms { return TermsOf(g.Share()) }
