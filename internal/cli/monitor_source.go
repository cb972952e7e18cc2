package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/monitor/api"
	"example.com/tidemark/internal/timeline"
)

const (
	envMonitor       = "TIDEMARK_MONITOR"
	envMonitorConfig = "TIDEMARK_MONITOR_CONFIG"
)

// monitorSource is the flags with which a command uses a monitor's history.
type monitorSource struct {
	client          *clientFlags
	url, configFile string
}

func (c *clientFlags) addMonitorSource(cmd *cobra.Command) *monitorSource {
	m := &monitorSource{client: c}
	cmd.Flags().StringVar(&m.url, "monitor", "", "`URL` of a monitor of this cluster, to use its history (else $"+envMonitor+", the cluster's monitor)")
	cmd.Flags().StringVar(&m.configFile, "monitor-config", "",
		"Prometheus HTTP client `file`, for the monitor's TLS and login (else $"+envMonitorConfig+")")
	return m
}

// chosen returns a client of the monitor that the user named, or nil if there is none.
func (m *monitorSource) chosen() (*api.Client, error) {
	getenv := m.client.app.Getenv
	target, err := m.client.chosen()
	if err != nil {
		return nil, err
	}
	address := cmp.Or(m.url, getenv(envMonitor), target.Monitor)
	if address == "" {
		return nil, nil
	}
	monitor, err := api.New(api.Options{URL: address, ConfigFile: cmp.Or(m.configFile, getenv(envMonitorConfig))})
	if err != nil {
		return nil, usageErrorf("--monitor: %v", err)
	}
	return monitor, nil
}

// open is chosen, for a client that refuses all answers about another cluster than c.
func (m *monitorSource) open(ctx context.Context, c *cluster.Cluster) (*api.Client, error) {
	monitor, err := m.chosen()
	if monitor == nil {
		return nil, err
	}
	metadata, err := c.Metadata(ctx)
	if err != nil {
		return nil, err
	}
	monitor.ClusterID = metadata.ClusterID
	return monitor, nil
}

// history returns how to open the monitor as a source of history, or nil if there is none.
func (m *monitorSource) history() (func(context.Context, *cluster.Cluster) (timeline.Source, error), error) {
	if monitor, err := m.chosen(); monitor == nil {
		return nil, err
	}
	return func(ctx context.Context, c *cluster.Cluster) (timeline.Source, error) { return m.open(ctx, c) }, nil
}

// flags are those that a suggested command repeats to reach the same monitor, with no secret.
func (m *monitorSource) flags() (flags []string) {
	if monitor, _ := m.chosen(); monitor != nil && m.url != "" {
		flags = append(flags, "--monitor", monitor.URLToFillIn())
	}
	if m.configFile != "" {
		flags = append(flags, "--monitor-config", m.configFile)
	}
	return flags
}
