package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/tidemark/internal/monitor/alert"
)

// TryAlerts sends a test alert to each route. It needs neither Kafka nor the data
// directory, so it may run beside a monitor.
func TryAlerts(ctx context.Context, opts Options) ([]alert.Trial, error) {
	if opts.ConfigFile == "" {
		return nil, errors.New("there are no routes to test: give --config a tidemark.yaml with alerts")
	}
	settings, err := (&reloader{opts: &opts}).load()
	if err != nil {
		return nil, err
	}
	if settings.alerts.Empty() {
		return nil, fmt.Errorf("%s has no routes under alerts", opts.ConfigFile)
	}
	names := make([]string, len(opts.Clusters))
	for i, c := range opts.Clusters {
		names[i] = cmp.Or(c.Name, strings.Join(c.Bootstrap, ","))
	}
	return settings.alerts.Try(ctx, names, opts.Now), nil
}
