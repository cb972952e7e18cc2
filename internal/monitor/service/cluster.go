package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/cluster/decode"
	"example.com/tidemark/internal/files"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/alert"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/monitor/metrics"
	"example.com/tidemark/internal/monitor/web"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

// Cluster is a Kafka cluster to watch.
type Cluster struct {
	// Name is shown on pages, in alerts and in labels. A cluster that is watched alone may
	// have none, and then the address or the id stands in.
	Name      string
	Bootstrap []string
	// Target is how suggested commands reach it.
	Target present.Target
	// Embedded is set for the broker of `tidemark up`.
	Embedded bool
	// Decoder decodes the records that the dashboard shows. It may be nil.
	Decoder *decode.Decoder
	// Monitor says how to connect and what to sample. The dashboard's changes use its
	// Connect and Timeout too. The service sets Address, DataDir, Neighbours, AllPartitions and Now.
	Monitor monitor.Options
}

// key is the name by which tidemark.yaml and requests know the cluster.
func (c Cluster) key() string { return cmp.Or(c.Target.Cluster, c.Name) }

// watchedCluster is the part of the service that belongs to one cluster.
type watchedCluster struct {
	Cluster
	opts    *Options
	monitor *monitor.Monitor
	url     string // where the service listens

	settings *reloader
	alerts   atomic.Pointer[alert.Dispatcher]
	rerouted chan struct{} // the routes have changed
}

// openClusters opens the histories and the alerts' states. Follow it with run, or else closeClusters.
func openClusters(opts *Options, settings *reloader) (opened []*watchedCluster, err error) {
	var neighbours *history.Claims
	if opts.several() {
		neighbours = new(history.Claims)
	}
	taken := map[string]bool{}
	for _, cluster := range opts.Clusters {
		// The stored files are found by this address, so the brokers' order must not matter.
		address := strings.Join(slices.Sorted(slices.Values(cluster.Bootstrap)), ",")
		if taken[address] {
			address += " as " + cluster.Name // two logins may see different groups
		}
		taken[address], cluster.Monitor.Address, cluster.Monitor.Neighbours = true, address, neighbours
		c, err := openCluster(opts, cluster, settings)
		if err != nil {
			closeClusters(opened)
			return nil, err
		}
		opened = append(opened, c)
	}
	return opened, nil
}

func closeClusters(clusters []*watchedCluster) {
	for _, c := range clusters {
		c.monitor.Close()
	}
}

func openCluster(opts *Options, cluster Cluster, settings *reloader) (_ *watchedCluster, err error) {
	c, m := &watchedCluster{Cluster: cluster, opts: opts, settings: settings, rerouted: make(chan struct{}, 1)}, cluster.Monitor
	m.Policies = func() lag.Policies { return settings.current.Load().policies[cluster.key()] }
	m.DataDir, m.AllPartitions, m.Now = opts.DataDir, len(opts.Dialects) > 0, opts.Now
	if m.DataDir == "" {
		if m.DataDir, err = files.UserData("monitor"); err != nil {
			return nil, err
		}
	}
	m.Journal = c.readJournal
	if c.monitor, err = monitor.New(m); err != nil {
		return nil, err
	}
	alerts, err := c.openAlerts(settings.current.Load().alerts)
	if err != nil {
		c.monitor.Close()
		return nil, err
	}
	c.alerts.Store(alerts)
	return c, nil
}

func (c *watchedCluster) openAlerts(config alert.Config) (*alert.Dispatcher, error) {
	routes := config.For(c.key())
	if routes.Empty() && !config.Empty() {
		c.warnf("every route under alerts is for other clusters, so no alert will be sent")
	}
	opts := alert.Options{
		Cluster: cmp.Or(c.Name, c.Monitor.Address), OneOfSeveral: c.opts.several(),
		StateFile: c.monitor.FileFor("alerts.json"), Warn: c.warnf, Now: c.opts.Now, TakeBack: c.takeBack,
	}
	alerts, err := alert.New(routes, opts)
	if err != nil && c.opts.several() {
		// One cluster's bad file must stop neither the others nor its own alerts. It is left as it is.
		opts.StateFile = c.monitor.FileFor("alerts-spare.json")
		c.warnf("%v; until then the alerts' state is kept in %s", err, opts.StateFile)
		return alert.New(routes, opts)
	}
	return alerts, err
}

// tell writes a line of the log, which names the cluster if there are several.
func (c *watchedCluster) tell(kind, format string, args ...any) {
	if c.opts.several() {
		kind += "cluster " + c.Name + ": "
	}
	fmt.Fprintln(c.opts.Log, text.Safe(kind+fmt.Sprintf(format, args...)))
}

func (c *watchedCluster) warnf(format string, args ...any) { c.tell("warning: ", format, args...) }

func (c *watchedCluster) metricsSource() metrics.Source {
	source := metrics.Source{Snapshot: c.monitor.Snapshot, Options: metrics.Options{
		Dialects: c.opts.Dialects, TotalsOnly: c.opts.TotalsOnly, Version: c.opts.Version, Now: c.opts.Now,
		ClusterName: c.Name, Deliveries: func() []alert.Delivery { return c.alerts.Load().Deliveries() },
	}}
	if c.opts.ConfigFile != "" {
		source.ConfigFailure = c.settings.failure
	}
	if c.opts.several() {
		source.Label = c.Name
	}
	return source
}

func (c *watchedCluster) site() web.Cluster {
	return web.Cluster{
		Name: c.key(), Title: cmp.Or(c.Name, strings.Join(c.Bootstrap, ", ")), Target: c.Target, Embedded: c.Embedded,
		Monitor: c.monitor, Metrics: metrics.Handler(c.metricsSource()), WithEngine: c.withEngine, Decoder: c.Decoder,
	}
}

// run samples and alerts until ctx ends or the monitor fails.
func (c *watchedCluster) run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() { c.runAlerts(ctx) })
	wg.Go(func() { c.logHealth(ctx) })
	return c.monitor.Run(ctx)
}

// withEngine opens a connection of its own for work, since the monitor replaces its one when it likes.
func (c *watchedCluster) withEngine(ctx context.Context, work func(*change.Engine) error) error {
	conn, err := c.Monitor.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Client().Close()
	return work(c.engine(conn))
}

func (c *watchedCluster) engine(conn *cluster.Cluster) *change.Engine {
	return change.NewEngine(conn, c.opts.Journal, c.opts.Now, c.Monitor.Timeout)
}

// logHealth writes a line when the monitor stops or starts being able to read the cluster, or stops saving its history.
func (c *watchedCluster) logHealth(ctx context.Context) {
	was := &monitor.Snapshot{Reachable: true, Complete: true}
	for is, err := c.monitor.Snapshot(), error(nil); err == nil; is, err = c.monitor.Next(ctx, is) {
		switch {
		case is.Seq == 0:
			continue
		case !is.Reachable && was.Reachable:
			c.warnf("the monitor is blind, and keeps trying: %s", is.Problem)
		case is.Reachable && !is.Complete && (was.Complete || !was.Reachable):
			c.warnf("%s", is.Errors[0])
		case is.Complete && !was.Complete:
			c.tell("", "The monitor can read the whole cluster again: %s.", text.Plural(len(is.Groups), "group"))
		}
		if is.Unsaved && !was.Unsaved {
			c.warnf("%s", is.Errors[len(is.Errors)-1])
		}
		was = is
	}
}
