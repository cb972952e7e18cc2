// Package web serves the monitor's dashboard, JSON API and metrics. Pages show the latest snapshot
// and never wait for Kafka, except to plan or apply a change or to show a record.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/klauspost/compress/gzhttp"
	toolkit "github.com/prometheus/exporter-toolkit/web"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/timeline"
)

// Monitor is what the pages need of a monitor.
type Monitor interface {
	Snapshot() *monitor.Snapshot
	SampleNow(context.Context) (*monitor.Snapshot, error)
	Series(group string, from, to time.Time, limit int) ([]history.Point, error)
	Events(history.EventQuery) (history.EventPage, error)
	timeline.Source
	Interval() time.Duration
}

// Consumers are sample consumers that a visitor may start and stop.
type Consumers interface {
	// State says whether a group has such a consumer, and whether that is switched on.
	State(group string) (running, exists bool)
	Switch(ctx context.Context, group string, on bool) error
}

// Access says where the server listens, who may use it, and what they may do.
type Access struct {
	// Address is the host:port to listen on. ExtraHosts are further names by which it is reached.
	Address    string
	ExtraHosts []string
	// ExternalURL is the address that people use, if a proxy stands in front. It may have a path.
	ExternalURL string
	// UserHeader names the user, in a request from one of TrustedProxies. With none, the server must be on loopback.
	UserHeader     string
	TrustedProxies []netip.Prefix
	// ConfigFile is a Prometheus web configuration file, for TLS and login.
	ConfigFile               string
	AllowWrites, ShowRecords bool
}

// Options say what to serve.
type Options struct {
	Access

	Clusters []Cluster // at least one
	// AllMetrics serves the series of several clusters together.
	AllMetrics http.Handler
	// ConfigFailure, if set, says why tidemark.yaml could not be reloaded.
	ConfigFailure func() error
	// Journal is the one that the engine writes to. It is needed only with AllowWrites.
	Journal *journal.Journal
	Demo    Consumers // nil outside the demo

	Now    func() time.Time
	Logger *slog.Logger
}

// Server is bound to its address, and answers once Serve is called.
type Server struct {
	Options
	listener net.Listener
	loopback bool
	external external
	hosts    []string
	scheme   string
	sites    []*site
	unchosen *site // serves a request that names no cluster
}

// Listen checks the options and binds the address.
func Listen(opts Options) (*Server, error) {
	if err := toolkit.Validate(opts.ConfigFile); err != nil {
		return nil, fmt.Errorf("%s: %w", opts.ConfigFile, err)
	}
	security, err := readSecurity(opts.ConfigFile)
	if err != nil {
		return nil, err
	}
	external, err := parseExternal(opts.ExternalURL)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", opts.Address)
	if err != nil {
		return nil, fmt.Errorf("the dashboard cannot listen: %w", err)
	}
	s := &Server{Options: opts, listener: listener, external: external, scheme: "http", loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback()}
	if s.hosts = s.expectedHosts(); security.hasTLS() {
		s.scheme = "https"
	}
	if err := s.checkLogin(security); err != nil {
		listener.Close()
		return nil, err
	}
	s.openSites()
	return s, nil
}

// URL returns the address of the front page.
func (s *Server) URL() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return s.scheme + "://" + address.String()
}

// Serve answers until ctx ends, and then lets a change that is being applied finish.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.guard(s.withoutPrefix(http.HandlerFunc(s.dispatch))),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      5 * time.Minute, // a change has several stages, each with the cluster's timeout
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    256 << 10, // a URL may hold a group's name, of up to 32 KiB before escaping
	}
	stop := context.AfterFunc(ctx, func() {
		for _, one := range s.sites {
			one.plans.close()
		}
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			server.Close()
		}
	})
	defer stop()
	defer s.listener.Close()
	err := toolkit.Serve(s.listener, server, &toolkit.FlagConfig{WebConfigFile: &s.ConfigFile}, s.Logger)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

var errNoPage = &failure{status: http.StatusNotFound, Title: "There is no such page"}

// commonRoutes are served for one cluster and for all together.
func (s *site) commonRoutes(metrics http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.HandleFunc("GET /api/v1/clusters", s.apiClusters)
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("GET /{$}", s.page(s.groupsPage))
	return mux
}

// routes are those of one cluster.
func (s *site) routes() *http.ServeMux {
	mux := s.commonRoutes(s.Metrics)
	mux.HandleFunc("GET /api/v1/groups", s.aboutCluster(s.apiGroups))
	mux.HandleFunc("GET /api/v1/group", s.aboutCluster(s.apiGroup))
	mux.HandleFunc("GET /api/v1/backlog", s.aboutCluster(s.apiBacklog))
	mux.Handle("GET /api/v1/status", gzhttp.GzipHandler(s.aboutCluster(s.apiStatus)))
	mux.HandleFunc("GET /api/v1/events", s.aboutCluster(s.apiEvents))
	mux.HandleFunc("GET /api/v1/history", s.aboutCluster(s.apiHistory))
	mux.Handle("GET /api/v1/commits", gzhttp.GzipHandler(s.aboutCluster(s.apiCommits)))

	mux.Handle("GET /group", s.page(s.groupPage))
	mux.Handle("GET /topic", s.page(s.topicPage))
	mux.Handle("GET /topics", s.page(s.topicsPage))
	mux.Handle("GET /activity", s.page(s.activityPage))
	mux.Handle("GET /record", s.page(s.recordPage))
	mux.Handle("GET /change", s.page(s.changePage))
	mux.Handle("POST /plan", s.page(s.makePlan))
	mux.Handle("GET /plan", s.page(s.planPage))
	mux.Handle("POST /apply", s.page(s.applyPlan))
	mux.Handle("POST /demo", s.page(s.switchConsumer))
	mux.Handle("GET /", s.page(func(*http.Request) (view, error) { return view{}, errNoPage }))
	return mux
}
