package web

import (
	"cmp"
	"net/http"
	"slices"

	"example.com/tidemark/internal/lag"
)

// topicView is a topic's page.
type topicView struct {
	Name    string
	Certain bool // the whole cluster was read, so no reader is missing
	Readers []lag.Group
	Pager   pager
}

func (s *site) topicPage(r *http.Request) (view, error) {
	snapshot := s.Monitor.Snapshot()
	v := topicView{Name: r.Form.Get("name"), Certain: snapshot.Complete}
	readers, pager := paginate(r, snapshot.Readers(v.Name))
	for _, g := range readers {
		v.Readers = append(v.Readers, g.OnTopic(v.Name))
	}
	slices.SortStableFunc(v.Readers, func(a, b lag.Group) int { return cmp.Compare(b.Verdict, a.Verdict) })
	v.Pager = pager
	return view{template: "topic.html", title: v.Name, data: v, live: true}, nil
}
