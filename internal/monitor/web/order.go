package web

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// figureSorts are the columns by which groups can be sorted, the greatest first and the unknown last.
var figureSorts = map[string]func(listedGroup) float64{
	"time-lag": func(g listedGroup) float64 { return orNaN(g.TimeLag) },
	"unread":   func(g listedGroup) float64 { return orNaN(g.Unread) },
}

func byName(a, b listedGroup) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
}

// byVerdict leaves the figures out of it, as they would reshuffle healthy groups at every sample.
func byVerdict(a, b listedGroup) int {
	if a.Verdict != b.Verdict {
		return cmp.Compare(b.Verdict, a.Verdict)
	}
	return byName(a, b)
}

const mostRankings = 16

// rankings keep the figures by which visitors have sorted, so that their rows then stay in place.
type rankings struct {
	mu   sync.Mutex
	kept []ranking // the least recently used first
}

type ranking struct {
	column, at string
	figures    map[groupKey]float64
}

type groupKey struct{ cluster, name string }

// order compares groups by a column as it was when first asked for with this at. Newer groups come last.
func (all *rankings) order(column, at string, groups []listedGroup) func(a, b listedGroup) int {
	all.mu.Lock()
	defer all.mu.Unlock()
	r := ranking{column: column, at: at}
	if i := slices.IndexFunc(all.kept, func(r ranking) bool { return r.column == column && r.at == at }); i >= 0 {
		r = all.kept[i]
		all.kept = slices.Delete(all.kept, i, i+1)
	}
	if len(r.figures) == 0 {
		r.figures = make(map[groupKey]float64, len(groups))
		for _, g := range groups {
			r.figures[groupKey{g.Cluster, g.Name}] = figureSorts[column](g)
		}
	}
	all.kept = append(slices.Delete(all.kept, 0, max(0, len(all.kept)+1-mostRankings)), r)
	figure := func(g listedGroup) float64 {
		if value, ranked := r.figures[groupKey{g.Cluster, g.Name}]; ranked {
			return value
		}
		return math.NaN()
	}
	return func(a, b listedGroup) int { return cmp.Or(cmp.Compare(figure(b), figure(a)), byName(a, b)) }
}
