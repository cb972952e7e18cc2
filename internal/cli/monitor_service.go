package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"example.com/tidemark/internal/alert"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/metrics"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/userdir"
)

// monitorService is a monitor with its metrics and alerts.
type monitorService struct {
	app     *app
	monitor *monitor.Monitor
	metrics http.Handler
	alerts  *alert.Dispatcher
}

// start checks all that can be checked without the cluster, and opens the history.
// The caller goes on to run, or else to monitor.Close.
func (m *monitorFlags) start(client *clientFlags, dataDir, configFile string) (*monitorService, error) {
	opts, err := m.options()
	if err != nil {
		return nil, err
	}
	var config alert.Config
	if configFile != "" {
		if config, err = alert.LoadConfig(configFile, client.app.Getenv); err != nil {
			return nil, err
		} else if config.Empty() {
			client.app.warnf("%s has no routes under alerts, so no alert will be sent", configFile)
		}
	}
	settings, err := client.settings()
	if err != nil {
		return nil, err
	}
	if dataDir == "" {
		if dataDir, err = userdir.Data("monitor"); err != nil {
			return nil, err
		}
	}
	opts.Connect = func(ctx context.Context) (*cluster.Cluster, error) { return client.cluster(ctx) }
	opts.Address = strings.Join(slices.Sorted(slices.Values(settings.Bootstrap())), ",")
	opts.DataDir, opts.Timeout, opts.Now = dataDir, client.timeout, client.app.Now
	s := &monitorService{app: client.app}
	if s.monitor, err = monitor.New(opts); err != nil {
		return nil, err
	}
	s.alerts, err = alert.New(config, alert.Options{
		Cluster: cmp.Or(m.clusterName, opts.Address), StateFile: s.monitor.FileFor("alerts.json"), Warn: s.app.warnf, Now: opts.Now,
	})
	if err != nil {
		s.monitor.Close()
		return nil, err
	}
	s.metrics = metrics.Handler(s.monitor.Snapshot, metrics.Options{
		Dialects: m.dialects, TotalsOnly: m.totalsOnly, ClusterName: m.clusterName, Version: version(), Now: opts.Now,
		Deliveries: s.alerts.Deliveries,
	})
	return s, nil
}

// run returns nil once ctx has ended and all has stopped.
func (s *monitorService) run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() { s.alerts.Run(ctx, s.monitor) })
	wg.Go(func() { s.report(ctx) })
	return s.monitor.Run(ctx)
}

// report logs each change in what the monitor can do.
func (s *monitorService) report(ctx context.Context) {
	was := &monitor.Snapshot{Reachable: true, Complete: true}
	for is, err := s.monitor.Snapshot(), error(nil); err == nil; is, err = s.monitor.Next(ctx, is) {
		switch {
		case is.Seq == 0:
			continue
		case !is.Reachable && was.Reachable:
			s.app.warnf("the monitor is blind, and keeps trying: %s", is.Problem)
		case is.Reachable && !is.Complete && (was.Complete || !was.Reachable):
			s.app.warnf("%s", is.Errors[0])
		case is.Complete && !was.Complete:
			fmt.Fprintf(s.app.Stderr, "The monitor can read the whole cluster again: %s.\n", text.Plural(len(is.Groups), "group"))
		}
		if is.Unsaved && !was.Unsaved {
			s.app.warnf("%s", is.Errors[len(is.Errors)-1])
		}
		was = is
	}
}
