package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/alert"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/userdir"
)

// Cluster is a Kafka cluster to watch.
type Cluster struct {
	// Name is shown on pages, in alerts and in labels. If empty, the address or the id stands in.
	Name      string
	Bootstrap []string
	// Target is how suggested commands reach it.
	Target present.Target
	// Monitor says how to connect and what to sample. The dashboard's changes use its
	// Connect and Timeout too. The service sets Address, DataDir, AllPartitions and Now.
	Monitor monitor.Options
}

// watchedCluster is the part of the service that belongs to one cluster.
type watchedCluster struct {
	Cluster
	opts    *Options
	monitor *monitor.Monitor
	alerts  *alert.Dispatcher
}

// openCluster opens the history and the alerts' state. Follow it with run, or else monitor.Close.
func openCluster(opts *Options, cluster Cluster, config alert.Config) (_ *watchedCluster, err error) {
	c, m := &watchedCluster{Cluster: cluster, opts: opts}, cluster.Monitor
	// The stored files are found by this address, so the brokers' order must not matter.
	m.Address = strings.Join(slices.Sorted(slices.Values(c.Bootstrap)), ",")
	m.DataDir, m.AllPartitions, m.Now = opts.DataDir, len(opts.Dialects) > 0, opts.Now
	if m.DataDir == "" {
		if m.DataDir, err = userdir.Data("monitor"); err != nil {
			return nil, err
		}
	}
	if c.monitor, err = monitor.New(m); err != nil {
		return nil, err
	}
	c.alerts, err = alert.New(config, alert.Options{
		Cluster: cmp.Or(c.Name, m.Address), StateFile: c.monitor.FileFor("alerts.json"), Warn: opts.warnf, Now: opts.Now,
	})
	if err != nil {
		c.monitor.Close()
		return nil, err
	}
	return c, nil
}

// run samples and alerts until ctx ends or the monitor fails.
func (c *watchedCluster) run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() { c.alerts.Run(ctx, c.monitor) })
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
	return work(&change.Engine{Cluster: conn, Journal: c.opts.Journal, Now: c.opts.Now, Timeout: c.Monitor.Timeout})
}

// logHealth writes a line when the monitor stops or starts being able to read the cluster, or stops saving its history.
func (c *watchedCluster) logHealth(ctx context.Context) {
	was := &monitor.Snapshot{Reachable: true, Complete: true}
	for is, err := c.monitor.Snapshot(), error(nil); err == nil; is, err = c.monitor.Next(ctx, is) {
		switch {
		case is.Seq == 0:
			continue
		case !is.Reachable && was.Reachable:
			c.opts.warnf("the monitor is blind, and keeps trying: %s", is.Problem)
		case is.Reachable && !is.Complete && (was.Complete || !was.Reachable):
			c.opts.warnf("%s", is.Errors[0])
		case is.Complete && !was.Complete:
			fmt.Fprintf(c.opts.Log, "The monitor can read the whole cluster again: %s.\n", text.Plural(len(is.Groups), "group"))
		}
		if is.Unsaved && !was.Unsaved {
			c.opts.warnf("%s", is.Errors[len(is.Errors)-1])
		}
		was = is
	}
}
