package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/policy"
	"example.com/tidemark/internal/monitor/alert"
	"example.com/tidemark/internal/text"
)

// pollEvery is how often the file is looked at. It is read, not watched, which also works
// for an editor's rename, a network file system and Kubernetes' swap of links.
const pollEvery = 500 * time.Millisecond

// settings is all that the monitor takes from one version of tidemark.yaml.
type settings struct {
	alerts   alert.Config
	policies map[string]lag.Policies // by cluster
	clusters []config.Cluster
	// failure is why a later version was not taken.
	failure error
}

// reloader keeps the settings in step with the file.
type reloader struct {
	opts    *Options
	current atomic.Pointer[settings]
	tried   [sha256.Size]byte // the content that was last loaded, or refused
}

func newReloader(opts *Options) (*reloader, error) {
	r := &reloader{opts: opts, tried: digest(opts.ConfigFile)}
	s, err := r.load()
	if err == nil && opts.ConfigFile != "" && !opts.NoAlerts && s.alerts.Empty() {
		opts.warnf("%s has no routes under alerts, so no alert will be sent", opts.ConfigFile)
	}
	r.current.Store(s)
	return r, err
}

// digest is zero for a file that cannot be read, which load explains.
func digest(path string) (sum [sha256.Size]byte) {
	file, err := os.Open(path)
	if err != nil {
		return sum
	}
	defer file.Close()
	const beyondAnyValidFile = 4 << 20
	data, _ := io.ReadAll(io.LimitReader(file, beyondAnyValidFile))
	return sha256.Sum256(data)
}

func (r *reloader) load() (*settings, error) {
	s := &settings{policies: map[string]lag.Policies{}}
	if r.opts.ConfigFile == "" {
		return s, nil
	}
	file, err := config.Load(r.opts.ConfigFile)
	if err != nil {
		return nil, err
	}
	for _, c := range r.opts.Clusters {
		if s.policies[c.key()], err = policy.Read(file, c.key()); err != nil {
			return nil, err
		}
	}
	file.DashboardURL = cmp.Or(file.DashboardURL, r.opts.HTTP.ExternalURL)
	if s.clusters = file.Clusters; !r.opts.NoAlerts {
		s.alerts, err = alert.NewConfig(file, r.opts.Getenv)
	}
	return s, err
}

// failure says why the settings in use are not those of the file, if they are not.
func (r *reloader) failure() error { return r.current.Load().failure }

// run reloads when it is asked to, and when the file has changed and then stood still, so
// that one which is half written is not taken.
func (r *reloader) run(ctx context.Context, clusters []*watchedCluster) {
	if r.opts.ConfigFile == "" {
		return
	}
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for seen := r.tried; ; {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-r.opts.Reload:
			asked = true
		case <-poll.C:
		}
		before := seen
		if seen = digest(r.opts.ConfigFile); asked || seen != r.tried && seen == before {
			r.tried = seen
			r.reload(clusters)
		}
	}
}

func (r *reloader) reload(clusters []*watchedCluster) {
	old := *r.current.Load()
	s, err := r.load()
	if err != nil {
		old.failure = err
		r.current.Store(&old)
		r.opts.warnf("the old settings stay in use: %v", err)
		return
	}
	if !reflect.DeepEqual(s.clusters, old.clusters) {
		r.opts.warnf("%s: a change under clusters takes effect only at a restart", r.opts.ConfigFile)
	}
	s.clusters = old.clusters
	r.current.Store(s)
	if !reflect.DeepEqual(s.alerts, old.alerts) {
		if s.alerts.Empty() {
			r.opts.warnf("%s has no routes under alerts, so no alert will be sent", r.opts.ConfigFile)
		}
		for _, c := range clusters {
			select {
			case c.rerouted <- struct{}{}:
			default:
			}
		}
	}
	fmt.Fprintf(r.opts.Log, "Reloaded %s.\n", text.Safe(r.opts.ConfigFile))
}

// runAlerts starts the dispatcher anew whenever the routes change. What is firing or waiting
// carries over in its state file, as it does across a restart.
func (c *watchedCluster) runAlerts(ctx context.Context) {
	for {
		running, stop := context.WithCancel(ctx)
		go func() {
			defer stop()
			select {
			case <-c.rerouted:
			case <-running.Done():
			}
		}()
		c.alerts.Load().Run(running, c.monitor)
		<-running.Done()
		if ctx.Err() != nil {
			return
		}
		if alerts, err := c.openAlerts(c.settings.current.Load().alerts); err != nil {
			c.warnf("the old alert routes stay in use: %v", err)
		} else {
			c.alerts.Store(alerts)
		}
	}
}
