package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cli/clitest"
)

func TestMonitorRefusesMistakesBeforeItStarts(t *testing.T) {
	t.Parallel()
	runner, dir := clitest.Runner{Bootstrap: brokertest.Start(t).Addr()}, t.TempDir()
	config := filepath.Join(dir, "tidemark.yaml")
	if err := os.WriteFile(config, []byte("alerts:\n- type: slack\n  hold: soon\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		flag, value string
		code        int
		want        string
	}{
		{"--interval", "0s", 2, "--interval must be at least 100ms"},
		{"--window", "-1s", 2, "--window cannot be negative"},
		{"--history-size", "1", 2, "--history-size must be at least 4"},
		{"--shard", "0/3", 2, "want N/M"},
		{"--include-groups", ".*", 2, "looks like a regular expression"},
		{"--metrics-compat", "burrow", 2, "want kafka_exporter or kafka-lag-exporter"},
		{"--config", config, 1, "tidemark.yaml: line 3: hold:"},
		{"--config", config + ".missing", 1, "cannot read the configuration"},
		{"--data-dir", filepath.Join(config, "below"), 1, "cannot create the data directory"},
	} {
		res := runner.Expect(t, c.code, "monitor", "--http", "127.0.0.1:0", "--data-dir", dir, c.flag, c.value)
		if !strings.Contains(res.Stderr, c.want) {
			t.Errorf("%s %s: %s", c.flag, c.value, res)
		}
	}
}
