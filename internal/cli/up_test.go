package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cli/clitest"
)

func TestDemoShowsEachTroubleAndItsFixesWork(t *testing.T) {
	t.Parallel()
	s := serve(t, "", "up", "--demo", "--listen", "127.0.0.1:0", "--window", "2s")
	awaitVerdict := func(group, verdict string) {
		t.Helper()
		s.Await("/api/v1/group?name="+group, 200, fmt.Sprintf(`"verdict":%q,"reason"`, verdict))
	}
	for group, verdict := range map[string]string{
		"checkout": "ok", "search-indexer": "falling_behind", "invoicing": "stuck", "audit-archive": "at_risk", "analytics": "data_lost",
		"fraud-model": "ok", "notifications": "rebalancing",
	} {
		awaitVerdict(group, verdict)
	}
	suggested := func(group, verb string) []string {
		t.Helper()
		page := s.Await("/group?name="+group, 200, "<pre>tidemark group "+verb)
		return strings.Fields(regexp.MustCompile(`<pre>tidemark (group ` + verb + `[^<]+)`).FindStringSubmatch(page.Body)[1])
	}
	if record := s.OK(t, suggested("invoicing", "peek")...).Stdout; !strings.Contains(record, "NaN") {
		t.Errorf("the poison record is not shown:\n%s", record)
	}
	skip := suggested("invoicing", "skip")
	s.Want(s.Do("POST", "/demo?name=invoicing", "on=false"), 200, "Start its sample consumer")
	s.OK(t, append(skip, "--execute")...)
	if reset := s.OK(t, append(suggested("analytics", "reset"), "--execute")...); strings.Contains(reset.Stdout+reset.Stderr, "seems to be running") {
		t.Errorf("a stopped group was taken for a running one: %s", reset)
	}
	for _, group := range []string{"invoicing", "analytics", "audit-archive"} {
		s.Want(s.Do("POST", "/demo?name="+group, "on=true"), 200)
		awaitVerdict(group, "ok")
	}
	s.OK(t, "group", "wait", "fraud-model", "--timeout", "2m") // for a checkpoint
	if events := s.Want(s.Get("/api/v1/events?name=fraud-model"), 200, `"verdict"`).Body; strings.Contains(events, `"jump"`) {
		t.Errorf("a checkpoint was taken for a jump: %s", events)
	}
}

func TestUpKeepsBothSidesInOneDirectoryAndTakesBothFiles(t *testing.T) {
	t.Parallel()
	dir, properties := t.TempDir(), filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(properties, []byte("create.topics=orders:2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := serve(t, "", "up", "--listen", "127.0.0.1:0", "--data-dir", dir, "--config", properties)
	s.Await("/", 200, "Your broker is running at")
	s.OK(t, "topic", "describe", "orders")
	if _, err := os.Stat(filepath.Join(dir, "monitor")); err != nil {
		t.Error(err)
	}
	if result := s.Expect(t, 1, "up", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data-dir", t.TempDir(), "--config", "absent.yaml"); !strings.Contains(result.Stderr, "absent.yaml") {
		t.Errorf("a missing file gave %s", result)
	}
	s.Expect(t, 2, "up", "--demo", "--data-dir", dir)
}

func TestDemoWritesToNoOtherCluster(t *testing.T) {
	t.Parallel()
	other := clitest.Runner{Bootstrap: brokertest.Start(t).Addr()}
	other.Expect(t, 2, "up", "--demo", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "-b", other.Bootstrap)
	if topics := other.OK(t, "topic", "list").Stdout; strings.Contains(topics, "orders") {
		t.Errorf("the demo made topics there:\n%s", topics)
	}
}
