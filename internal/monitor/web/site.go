package web

import (
	"context"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster/decode"
	"example.com/tidemark/internal/present"
)

// Cluster is what the routes need of one watched cluster.
type Cluster struct {
	// Name is the value of cluster= that chooses it. Only a cluster that is served alone may have none.
	Name string
	// Title is what pages call it.
	Title string
	// Target is how suggested commands reach it.
	Target present.Target
	// Embedded is set for the broker of `tidemark up`, which starts out empty.
	Embedded bool
	Monitor  Monitor
	Metrics  http.Handler
	// WithEngine connects to it for the length of work.
	WithEngine func(ctx context.Context, work func(*change.Engine) error) error
	// Decoder decodes the records that are shown. It may be nil.
	Decoder *decode.Decoder
}

// site serves every route for one cluster, so no handler has to choose. The overview
// of several clusters is a site too, with no Cluster of its own and fewer routes.
type site struct {
	*Server
	Cluster
	shown     []*site // itself, or every cluster
	templates *template.Template
	handler   *http.ServeMux
	plans     planStore
	rankings  rankings
}

// openSites makes the site of each cluster, and the one for requests that choose none.
func (s *Server) openSites() {
	for _, cluster := range s.Clusters {
		one := &site{Server: s, Cluster: cluster}
		one.shown, one.templates, one.handler = []*site{one}, one.parseTemplates(), one.routes()
		s.sites = append(s.sites, one)
	}
	if !s.several() {
		s.unchosen = s.sites[0]
		return
	}
	all := &site{Server: s, shown: s.sites}
	all.templates, all.handler = all.parseTemplates(), all.overviewRoutes()
	s.unchosen = all
}

func (s *Server) several() bool { return len(s.Clusters) > 1 }

// key is the cluster= of the site's links. It is empty where there is no choice to keep.
func (s *site) key() string {
	if s.several() {
		return s.Name
	}
	return ""
}

// dispatch is the one step that chooses a request's cluster.
func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) {
	// The API and the probes have never minded a parameter that cannot be read.
	if err := r.ParseForm(); err != nil && !isForPrograms(r) {
		s.unchosen.refuse(w, r, &failure{http.StatusBadRequest, "The request cannot be read", err.Error()})
	} else if chosen, refusal := s.choose(r.Form["cluster"]); refusal != nil {
		s.unchosen.refuse(w, r, refusal)
	} else {
		chosen.handler.ServeHTTP(w, r)
	}
}

// choose takes a cluster's name, or its id: a client's own tidemark.yaml may name it otherwise.
func (s *Server) choose(given []string) (*site, *failure) {
	given = slices.Compact(given)
	switch {
	case len(given) > 1:
		return nil, &failure{http.StatusBadRequest, "Choose one cluster", "The request names more than one."}
	case len(given) == 0 || given[0] == "" || !s.several() && s.unchosen.Name == "":
		return s.unchosen, nil
	}
	var withID []*site
	for _, one := range s.sites {
		if one.Name == given[0] {
			return one, nil
		}
		if one.Monitor.Snapshot().ClusterID == given[0] {
			withID = append(withID, one)
		}
	}
	switch len(withID) {
	case 0:
		return nil, &failure{http.StatusNotFound, "There is no such cluster", fmt.Sprintf("This monitor watches %s, and not %q.", names(s.sites), given[0])}
	case 1:
		return withID[0], nil
	}
	return nil, &failure{http.StatusBadRequest, "Choose one cluster", fmt.Sprintf("%s have the same id; give a name.", names(withID))}
}

func names(sites []*site) string {
	list := make([]string, len(sites))
	for i, one := range sites {
		list[i] = one.Name
	}
	return strings.Join(list, ", ")
}

func isForPrograms(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/api/") || slices.Contains([]string{"/metrics", "/healthz", "/readyz"}, r.URL.Path)
}

// refuse answers a request that reached no cluster, in the form that its sender reads.
func (s *site) refuse(w http.ResponseWriter, r *http.Request, f *failure) {
	if !isForPrograms(r) {
		s.page(func(*http.Request) (view, error) { return view{}, f }).ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.status)
	fmt.Fprintf(w, "%s\n", encode(map[string][]string{"errors": {f.Title + ". " + f.Details}}))
}

// overviewRoutes are those that can speak for all clusters at once.
func (s *site) overviewRoutes() *http.ServeMux {
	mux := s.commonRoutes(s.AllMetrics)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if !s.isRoute(r) {
			s.refuse(w, r, errNoPage)
		} else {
			s.refuse(w, r, &failure{http.StatusBadRequest, "Choose a cluster", "This monitor watches " + names(s.sites) + ". The address needs cluster=NAME."})
		}
	})
	return mux
}
