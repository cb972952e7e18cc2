package cli

import (
	"context"
	"fmt"

	"example.com/tidemark/internal/monitor/service"
	"example.com/tidemark/internal/text"
)

func (m *monitorFlags) testAlerts(ctx context.Context) error {
	opts, err := m.options()
	if err != nil {
		return err
	}
	trials, err := service.TryAlerts(ctx, opts)
	if err != nil {
		return err
	}
	failed := 0
	for _, trial := range trials {
		result := "accepted"
		if trial.Err != nil {
			failed, result = failed+1, "failed: "+text.Safe(trial.Err.Error())
		}
		fmt.Fprintf(m.client.app.Stdout, "%s (%s): %s\n", trial.Route, trial.Type, result)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, text.Plural(len(trials), "route"))
	}
	return nil
}
