// Package service runs a monitor for each cluster, together with their alerts, their metrics and
// the HTTP server. It is all that `tidemark monitor` does once the flags are read.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/monitor/metrics"
	"example.com/tidemark/internal/monitor/web"
	"example.com/tidemark/internal/text"
)

// Options say what to watch and what to serve.
type Options struct {
	// Clusters has at least one. Each is watched in a loop of its own.
	Clusters []Cluster
	// DataDir holds the history and the alerts' state. If empty, it is the user's data directory.
	DataDir string
	// ConfigFile is tidemark.yaml, if there is one. Getenv reads the variables that it names.
	ConfigFile string
	Getenv     func(string) string
	// NoAlerts leaves the file's routes unused.
	NoAlerts bool
	// Reload asks for the file to be read again though it has not changed, as a secret's file may have.
	Reload <-chan os.Signal

	HTTP web.Access
	// Journal records the dashboard's changes, and explains jumps. It may be nil without HTTP.AllowWrites.
	Journal *journal.Journal
	Demo    web.Consumers // nil outside the demo

	// Dialects, TotalsOnly and Version are as in metrics.Options.
	Dialects   []metrics.Dialect
	TotalsOnly bool
	Version    string

	// Log takes warnings, a line at a time, from several goroutines.
	Log io.Writer
	Now func() time.Time
}

func (o *Options) several() bool { return len(o.Clusters) > 1 }

func (o *Options) warnf(format string, args ...any) {
	fmt.Fprintf(o.Log, "warning: %s\n", text.Safe(fmt.Sprintf(format, args...)))
}

// Service holds its address and its data directory from New until Run returns.
type Service struct {
	clusters []*watchedCluster
	server   *web.Server
	settings *reloader
}

// New checks all that can be checked without Kafka, opens the history and binds the address.
func New(opts Options) (*Service, error) {
	settings, err := newReloader(&opts)
	if err != nil {
		return nil, err
	}
	clusters, err := openClusters(&opts, settings)
	if err != nil {
		return nil, err
	}
	sites, sources := make([]web.Cluster, len(clusters)), make([]metrics.Source, len(clusters))
	for i, c := range clusters {
		sites[i], sources[i] = c.site(), c.metricsSource()
	}
	server, err := web.Listen(web.Options{
		Access: opts.HTTP, Clusters: sites, AllMetrics: metrics.Handler(sources...), ConfigFailure: settings.failure, Journal: opts.Journal, Demo: opts.Demo, Now: opts.Now,
		Logger: slog.New(slog.NewTextHandler(opts.Log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		closeClusters(clusters)
		return nil, err
	}
	for _, c := range clusters {
		c.url = server.PublicURL()
	}
	return &Service{clusters: clusters, server: server, settings: settings}, nil
}

// URL returns the address of the dashboard.
func (s *Service) URL() string { return s.server.URL() }

// Run watches and serves until ctx ends, and returns nil once all has stopped. If the
// server fails, or the history of a cluster that is watched alone, it stops the rest and returns the error.
func (s *Service) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	parts := []func(context.Context) error{s.server.Serve}
	for _, c := range s.clusters {
		parts = append(parts, c.run)
	}
	errs := make([]error, len(parts))
	var wg sync.WaitGroup
	wg.Go(func() { s.settings.run(ctx, s.clusters) })
	for i, run := range parts {
		wg.Go(func() {
			defer stop()
			errs[i] = run(ctx)
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
