package web

import (
	"cmp"
	"net/http"
	"slices"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
)

// topicView is a topic's page.
type topicView struct {
	Name    string
	Certain bool // the whole cluster was read, so no reader is missing
	Readers []groupRow
	Pager   pager
}

// verdictsByTopic calls visit with the group's verdict on each of its topics. Only a troubled group's rows are worked out.
func verdictsByTopic(g *monitor.Group, buffer *lag.RowBuffer, visit func(topic string, v lag.Verdict)) {
	var worst map[string]lag.Verdict // a topic with no rows is unknown
	if g.Verdict != lag.OK {
		worst = make(map[string]lag.Verdict, len(g.Topics))
		rows := g.RowsIn(buffer)
		for i := range rows {
			if v, seen := worst[rows[i].Topic]; !seen || rows[i].Verdict > v {
				worst[rows[i].Topic] = rows[i].Verdict
			}
		}
	}
	for _, topic := range g.Topics {
		if g.Verdict == lag.OK {
			visit(topic, lag.OK)
		} else {
			visit(topic, worst[topic])
		}
	}
}

func (s *site) topicPage(r *http.Request) (view, error) {
	snapshot := s.Monitor.Snapshot()
	v := topicView{Name: r.Form.Get("name"), Certain: snapshot.Complete}
	type reader struct {
		group   *monitor.Group
		verdict lag.Verdict
	}
	var readers []reader
	var buffer lag.RowBuffer
	for _, g := range snapshot.Readers(v.Name) {
		verdictsByTopic(g, &buffer, func(topic string, verdict lag.Verdict) {
			if topic == v.Name {
				readers = append(readers, reader{g, verdict})
			}
		})
	}
	slices.SortFunc(readers, func(a, b reader) int {
		switch {
		case a.group.Ignored && !b.group.Ignored:
			return 1
		case b.group.Ignored && !a.group.Ignored:
			return -1
		case a.verdict != b.verdict:
			return cmp.Compare(b.verdict, a.verdict)
		}
		return cmp.Compare(a.group.Name, b.group.Name)
	})
	readers, v.Pager = paginate(s.paging(r, "page", pageSize, ""), readers)
	for _, one := range readers {
		v.Readers = append(v.Readers, s.readerRow(one.group, v.Name))
	}
	return view{template: "topic.html", title: v.Name, data: v, live: true}, nil
}

// topicList is the page of all topics that have a reader.
type topicList struct {
	Search, Cluster string
	Certain         bool
	Clusters        []tab
	Topics          []*topicSummary
	Pager           pager
}

// topicSummary counts an ignored group among the readers, and leaves out its verdict.
type topicSummary struct {
	Name              string
	Verdict           lag.Verdict
	Readers, Troubled int
	Ignored           int
	// Worst is the first by name of the readers that have its verdict.
	Worst string
}

func (t *topicSummary) add(g *monitor.Group, v lag.Verdict) {
	if t.Readers++; g.Ignored {
		t.Ignored++
		return
	}
	if v > lag.Unknown {
		t.Troubled++
	}
	if v > t.Verdict || v == t.Verdict && g.Name < t.Worst {
		t.Verdict, t.Worst = v, g.Name
	}
}

func (s *site) topicsPage(r *http.Request) (view, error) {
	snapshot := s.Monitor.Snapshot()
	v := topicList{Search: r.Form.Get("q"), Cluster: s.key(), Certain: snapshot.Complete, Clusters: s.clusterTabs(r)}
	matches, byName := searchFor(v.Search), map[string]*topicSummary{}
	var buffer lag.RowBuffer
	for _, g := range snapshot.Groups {
		verdictsByTopic(g, &buffer, func(topic string, verdict lag.Verdict) {
			if byName[topic] == nil {
				if byName[topic] = (&topicSummary{Name: topic, Verdict: lag.OK}); matches(topic) {
					v.Topics = append(v.Topics, byName[topic])
				}
			}
			byName[topic].add(g, verdict)
		})
	}
	slices.SortFunc(v.Topics, func(a, b *topicSummary) int {
		return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(a.Name, b.Name))
	})
	v.Topics, v.Pager = paginate(s.paging(r, "page", pageSize, ""), v.Topics)
	return view{template: "topics.html", title: "Topics", data: v, live: true}, nil
}
