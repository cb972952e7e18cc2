package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web/webtest"
)

// site is a running dashboard, and a command line on the same cluster and journal.
type site struct {
	clitest.Runner
	*webtest.Site
}

// serve starts monitor or up. Without a bootstrap server, the command line uses up's broker.
func serve(t *testing.T, bootstrap string, args ...string) *site {
	return serveAs(t, clitest.Runner{Bootstrap: bootstrap, Env: map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()}}, args...)
}

func serveAs(t *testing.T, run clitest.Runner, args ...string) *site {
	s := &site{Runner: run}
	server := s.Start(t, append([]string{args[0], "--http", "127.0.0.1:0", "--interval", "100ms"}, args[1:]...)...)
	server.Await(t, "Dashboard on")
	s.Site = webtest.At(t, regexp.MustCompile(`Dashboard on (\S+)`).FindStringSubmatch(server.Stdout())[1])
	if s.Bootstrap == "" {
		s.Bootstrap = regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(server.Stdout())[1]
	}
	return s
}

func TestMonitorFlagsReachTheDashboardAndItSharesTheJournal(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	kafka.Produce(0, 10)
	kafka.Commit("billing", 4)
	kafka.Commit("scratch", 4)
	s := serve(t, kafka.Addrs[0], "monitor", "--data-dir", t.TempDir(), "--allow-writes", "--show-records", "--http-host", "lag.example.com",
		"--cluster-name", "prod", "--exclude-groups", "scratch", "--metrics-compat", "kafka_exporter", "--max-time-lag", "0s", "-X", "client.id=ops")
	s.Await("/group?name=billing", 200, ">prod<", ">stopped<", "--watch -X client.id=ops")
	s.Want(s.Get("/group?name=scratch", "Host: lag.example.com"), 404)
	s.Want(s.Get("/metrics"), 200, "kafka_topic_partitions")
	s.Want(s.Get("/record?name=billing&partition=orders:0"), 200, "binary, 100 bytes")

	_, apply := s.Plan("billing", "action=reset&mode=latest")
	s.Want(s.Do("POST", "/apply", apply), 200, "Done.")
	s.OK(t, "group", "undo", "billing", "--execute")
	s.Want(s.Get("/change?name=billing"), 200, "undone by 2")
}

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
		{"--web.config.file", config + ".absent", 1, "tidemark.yaml.absent"},
		{"--data-dir", filepath.Join(config, "below"), 1, "cannot create the data directory"},
	} {
		res := runner.Expect(t, c.code, "monitor", "--http", "127.0.0.1:0", "--data-dir", dir, c.flag, c.value)
		if !strings.Contains(res.Stderr, c.want) {
			t.Errorf("%s %s: %s", c.flag, c.value, res)
		}
	}
}
