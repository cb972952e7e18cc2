package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Row is one partition in the output of "tidemark group describe -o json".
type Row struct {
	Topic         string `json:"topic"`
	Partition     int32  `json:"partition"`
	Committed     *int64 `json:"committed"`
	HighWatermark *int64 `json:"high_watermark"`
	Lag           *int64 `json:"lag"`
	MemberID      string `json:"member_id"`
	ClientID      string `json:"client_id"`
	Host          string `json:"host"`
}

// AwaitGroup runs "tidemark group describe" until view, given the group's rows,
// returns want. It returns those rows.
func AwaitGroup[T any](t testing.TB, c *Cluster, group string, want T, view func([]Row) T) []Row {
	t.Helper()
	var rows []Row
	Eventually(t, "group "+group, func() error {
		result := c.Tidemark(t, "group", "describe", group, "-o", "json").Run(t)
		if result.ExitCode != 0 {
			return errors.New(result.String())
		}
		var report struct{ Groups []struct{ Partitions []Row } }
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(report.Groups) != 1 {
			t.Fatalf("want one group in JSON (%v), got %s", err, result)
		}
		rows = report.Groups[0].Partitions
		if diff := cmp.Diff(want, view(rows)); diff != "" {
			return fmt.Errorf("(-want +got):\n%s", diff)
		}
		return nil
	})
	return rows
}
