package web

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"time"

	"example.com/tidemark/internal/monitor"
)

//go:embed templates static
var files embed.FS

// parseTemplates gives each site its own, so that every link on its pages keeps the cluster.
func (s *site) parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(formats).Funcs(template.FuncMap{"link": s.link, "path": s.path, "activity": s.activityLink}).ParseFS(files, "templates/*.html"))
}

// view is what a handler wants shown: a template with its data, or else another address.
type view struct {
	template, title string
	data            any
	// live pages refresh themselves.
	live     bool
	status   int // 200 if not set
	redirect string
}

// failure is an error with its own page.
type failure struct {
	status         int
	Title, Details string
}

func (f *failure) Error() string { return f.Title + ": " + f.Details }

func problem(status int, title, details string) error { return &failure{status, title, details} }

// problemView is a failure's page. Clusters lead to the same address on each, if it named none of them.
type problemView struct {
	*failure
	Clusters []tab
}

// frame is the data of the layout around every page.
type frame struct {
	Title, Cluster string
	Sections       []tab
	Zone, Time     string
	Body           template.HTML
	RefreshMillis  int64
	Healths        []health // of each cluster that the page shows
	Worst          health
	ConfigFailure  error
}

// health is how well the monitor sees one cluster.
type health struct {
	*monitor.Snapshot
	Name  string // empty for a cluster that is served alone
	Age   time.Duration
	Stale bool
}

func (s *site) health() health {
	h := health{Snapshot: s.Monitor.Snapshot(), Name: s.key()}
	h.Age, _ = h.Snapshot.Age(s.Now())
	h.Stale = h.Age > 3*s.Monitor.Interval()+h.Took+time.Second
	return h
}

var tonesWorstLast = []string{"good", "warn", "unknown", "bad"}

// Tone is the class that colours it.
func (h health) Tone() string {
	switch {
	case h.Seq == 0:
		return "unknown"
	case !h.Reachable:
		return "bad"
	case h.Stale || !h.Complete:
		return "warn"
	}
	return "good"
}

func compareHealth(a, b health) int {
	return cmp.Or(slices.Index(tonesWorstLast, a.Tone())-slices.Index(tonesWorstLast, b.Tone()), cmp.Compare(a.Age, b.Age))
}

func (s *site) page(handle func(*http.Request) (view, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v, err := handle(r)
		if err != nil {
			f, ok := errors.AsType[*failure](err)
			if !ok {
				f = &failure{http.StatusBadGateway, "That did not work", err.Error()}
			}
			shown := problemView{failure: f}
			if s == s.unchosen && r.Method == http.MethodGet && s.isRoute(r) {
				shown.Clusters = s.clusterTabs(r)
			}
			v = view{status: f.status, template: "problem.html", title: f.Title, data: shown}
		}
		if v.redirect != "" {
			http.Redirect(w, r, v.redirect, http.StatusSeeOther)
			return
		}
		page, err := s.render(r, v)
		if err != nil {
			s.Logger.Error("A page cannot be shown", "path", r.URL.Path, "error", err)
			http.Error(w, "The page cannot be shown: "+err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(cmp.Or(v.status, http.StatusOK))
		_, _ = w.Write(page) // the visitor may have left
	})
}

func (s *site) render(r *http.Request, v view) ([]byte, error) {
	var body, page bytes.Buffer
	if err := s.templates.ExecuteTemplate(&body, v.template, v.data); err != nil {
		return nil, err
	}
	c := s.clock(r)
	f := frame{
		Title: v.title, Cluster: s.Title, Sections: s.sections(r), Body: template.HTML(body.String()),
		Zone: c.Zone.String(), Time: c.Now.In(c.Zone).Format(time.TimeOnly),
	}
	for _, one := range s.shown {
		f.Healths = append(f.Healths, one.health())
	}
	f.Worst = slices.MaxFunc(f.Healths, compareHealth)
	if s.ConfigFailure != nil {
		f.ConfigFailure = s.ConfigFailure()
	}
	if v.live {
		f.RefreshMillis = min(max(s.shown[0].Monitor.Interval()/2, time.Second), 5*time.Second).Milliseconds()
	}
	err := s.templates.ExecuteTemplate(&page, "layout.html", f)
	return page.Bytes(), err
}

// link builds an address from pairs of parameter and value, leaving out empty values except that of "name".
// Names go in the query, because browsers and proxies rewrite a path that holds ".." or "%2F".
// It keeps the site's cluster, unless the pairs give another, or none.
func (s *site) link(path string, pairs ...string) string {
	query := url.Values{}
	pairs = append([]string{"cluster", s.key()}, pairs...)
	for i := 0; i < len(pairs); i += 2 {
		query.Del(pairs[i])
		if pairs[i+1] != "" || pairs[i] == "name" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return s.address(path, query)
}

func (s *site) address(path string, query url.Values) string {
	return (&url.URL{Path: s.external.prefix + path, RawQuery: query.Encode()}).String()
}

// path is the address of what belongs to no cluster.
func (s *site) path(path string) string { return s.address(path, nil) }

// varied is the address of the page asked for, with some parameters set, or removed if empty.
func (s *site) varied(r *http.Request, pairs ...string) string {
	query := r.URL.Query()
	for i := 0; i < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return s.address(r.URL.Path, query)
}

// tab is one of a row of links.
type tab struct {
	Name, Link, Tone string
	Current          bool
}

// sections are the lists that every page leads to. Only that of groups can show all clusters at once.
func (s *site) sections(r *http.Request) []tab {
	one := s.shown[0]
	return []tab{
		{Name: "Groups", Link: s.link("/"), Current: r.URL.Path == "/" || r.URL.Path == "/group"},
		{Name: "Topics", Link: one.link("/topics"), Current: r.URL.Path == "/topics" || r.URL.Path == "/topic"},
		{Name: "Activity", Link: s.activityLink(), Current: r.URL.Path == "/activity"},
	}
}

func (s *site) activityLink() string { return s.shown[0].link("/activity") }

// clusterTabs lead to the same list on each cluster, if there are several.
func (s *site) clusterTabs(r *http.Request) (tabs []tab) {
	if !s.several() {
		return nil
	}
	to := func(name string) string { return s.varied(r, "cluster", name, "page", "", "before", "", "at", "") }
	if r.URL.Path == "/" {
		tabs = append(tabs, tab{Name: "all clusters", Link: to(""), Current: s == s.unchosen})
	}
	for _, one := range s.sites {
		tabs = append(tabs, tab{one.Name, to(one.Name), one.health().Tone(), one == s})
	}
	return tabs
}
