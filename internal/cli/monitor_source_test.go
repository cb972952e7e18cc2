package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/internal/monitor/monitortest"
)

func wantOutput(t *testing.T, r clitest.Result, parts ...string) {
	t.Helper()
	got := strings.Join(strings.Fields(r.Stdout+" "+r.Stderr), " ")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in %s", part, r)
		}
	}
	if strings.Contains(got, "hunter2") {
		t.Errorf("the password is shown: %s", r)
	}
}

func TestStatusGivesAMonitorsVerdictsAndSkips(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	kafka.Produce(0, 10)
	for _, group := range []string{"waiting", "foreign", "ours"} {
		kafka.Commit(group, 4)
	}
	s := serve(t, kafka.Addrs[0], "monitor", "--data-dir", t.TempDir(), "--max-time-lag", "0s", "--window", "0", "--cluster-name", "prod")
	s.Await("/api/v1/groups", 200, `"stopped"`)
	kafka.Commit("foreign", 10)
	s.OK(t, "group", "reset", "ours", "--all-topics", "--to-latest", "--execute")
	s.Await("/api/v1/events", 200, "The journal has it as a reset", `"group":"foreign","kind":"jump"`)
	s.Await("/metrics", 200, `_skipped_offsets_total{group="foreign"} 6`, `tidemark_group_skipped_offsets_total{group="ours"} 0`)

	wantOutput(t, s.Expect(t, 3, "status", "--check", "--monitor", s.URL, "-X", "client.id=ops"),
		"waiting: stopped", "-X client.id=ops", "foreign, ", "(jump)", "from 4 to 10", "From the monitor at "+s.URL)
	wantOutput(t, clitest.Runner{}.OK(t, "status", "waiting", "--monitor", s.URL), "waiting: stopped")
	wantOutput(t, s.OK(t, "status", "--monitor", s.URL, "--max-time-lag", "1h"), "none in trouble", "(jump)")
	wantOutput(t, s.OK(t, "group", "events", "foreign", "--monitor", s.URL), "jump", "--as-of")
	var report struct{ Groups, Skips []json.RawMessage }
	if s.OK(t, "status", "foreign", "--monitor", s.URL, "-o", "json").Decode(t, &report); len(report.Groups) != 1 || len(report.Skips) != 1 {
		t.Errorf("got %s", report)
	}

	other := clitest.Runner{Bootstrap: monitortest.Fake(t).Addrs[0], Env: map[string]string{"TIDEMARK_MONITOR": s.URL}}
	wantOutput(t, other.Expect(t, 1, "status"), "watches another cluster")
	other.Env["TIDEMARK_MONITOR"] = s.URL + "/elsewhere"
	wantOutput(t, other.OK(t, "status"), "no consumer groups", "does not answer as a Tidemark monitor")
}

func TestAMonitorBehindTLSAndALogin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	keys, _ := filepath.Abs("../kafkaconf/keystore/testdata")
	hash, _ := bcrypt.GenerateFromPassword([]byte("hunter2"), bcrypt.MinCost)
	web := write("web.yml", "basic_auth_users: {ops: '"+string(hash)+"'}\ntls_server_config: {cert_file: "+keys+"/server.pem, key_file: "+keys+"/server.key}")
	trust := "tls_config: {ca_file: " + keys + "/ca.pem, server_name: localhost}\n"
	write("password", "hunter2\n")
	kafka := monitortest.Embedded(t)
	s := serve(t, kafka.Addrs[0], "monitor", "--data-dir", t.TempDir(), "--web.config.file", web)
	withLogin := strings.Replace(s.URL, "//", "//ops:hunter2@", 1)

	for _, c := range []struct {
		url, config string
		code        int
		want        string
	}{
		{withLogin, "", 1, "tls_config.ca_file"},
		{s.URL, trust, 1, "did not accept the login"},
		{strings.Replace(withLogin, "hunter2", "hunter2x", 1), trust, 1, "did not accept the login"},
		{strings.Replace(withLogin, "hunter2", "1/hunter2", 1), trust, 2, "percent-encoded"},
		{s.URL, trust + "basic_auth: hunter2", 2, "client.yml line 2"},
		{withLogin, trust, 0, "no consumer groups"},
		{s.URL, "\ufeff" + trust + "basic_auth: {username: ops, password_file: password}\r\n", 0, "no consumer groups"},
	} {
		args := []string{"status", "--monitor", c.url, "--monitor-config", write("client.yml", c.config)}
		r := s.Run(t, args...)
		for strings.Contains(r.Stderr, "not reached its cluster yet") {
			r = s.Run(t, args...)
		}
		if wantOutput(t, r, c.want); r.Code != c.code {
			t.Errorf("want exit code %d: %s", c.code, r)
		}
	}
}
