package release

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestReadingCommands(t *testing.T) {
	s := newScene(t)
	s.runBoth("status --window 1ms")
	s.run("status --window 0 --check --topic orders")
	s.run("status --check search")
	s.run("status --check misspelt")
	s.expectTranscript("status")

	s.run("group describe --all-groups")
	s.run("group describe billing archive newcomer -o json")
	s.run("group describe billing --window 1ms")
	s.run("group describe misspelt")
	s.expectTranscript("describe")

	s.runBoth("group list")
	s.run("group list --match m* --idle-for 1d")
	s.runBoth("group delete --match m* --idle-for 1d")
	s.runBoth("group peek billing --topic orders:0")
	s.runBoth("group wait monthly")
	s.expectTranscript("group")
	expectSurface(t, "json-reading", s.fields)
}

func TestTopicsAndRecords(t *testing.T) {
	s := newScene(t)
	s.runner.Stdin = "one\ntwo\n"
	s.run("topic list -o json")
	s.run("topic describe orders -o json")
	s.run("topic create scratch -o json")
	s.run("produce scratch -o json")
	s.run("consume clicks --max 1 -X auto.offset.reset=earliest -o json")
	s.run("find scratch --contains one -o json")
	s.run("replay scratch --to-topic scratch --execute -o json")
	s.run("topic alter scratch --set retention.ms=1000000 --partitions 9 -o json")
	s.run("version -o json")
	s.run("topic delete scratch -o json")
	if transcript := s.transcript.String(); regexp.MustCompile(`--- exit [^0]`).MatchString(transcript) {
		t.Errorf("a command failed:\n%s", transcript)
	}
	expectSurface(t, "json-topics", s.fields)
}

func TestJournal(t *testing.T) {
	s := newScene(t)
	s.run("journal share --execute -o json")
	s.run("group delete --match m* --idle-for 1d --reason unused --execute -o json")
	s.run("group history -o json")
	expectSurface(t, "json-journal", s.fields)
}

func TestMigration(t *testing.T) {
	s := newScene(t)
	s.runner.Stdin = "one\ntwo\nthree\n"
	for _, topic := range []string{"moved", "old.moved"} {
		s.run("topic create " + topic)
		s.run("produce " + topic)
	}
	s.commit("moving", "moved", 1)
	s.run("group migrate moving --to-bootstrap-server " + s.broker.Addr() + " --topic-prefix old. -o json")
	expectSurface(t, "json-migration", s.fields)
}

func TestClusters(t *testing.T) {
	s := newScene(t)
	file := "clusters: [{name: prod, bootstrap_servers: '" + s.broker.Addr() + "'}]"
	must(t, os.WriteFile(filepath.Join(s.dir, "tidemark.yaml"), []byte(file), 0o600))
	s.run("cluster use prod --config DIR/tidemark.yaml -o json")
	s.run("cluster list --config DIR/tidemark.yaml -o json")
	expectSurface(t, "json-clusters", s.fields)
}

func TestChanges(t *testing.T) {
	s := newScene(t)
	backup := s.run("group backup reports search -o json")
	must(t, os.WriteFile(filepath.Join(s.dir, "backup.json"), []byte(backup), 0o600))
	s.expectTranscript("backup")

	s.runBoth("group reset reports --all-topics --to-earliest")
	s.runBoth("group reset archive --topic clicks:0 --to-offset 5")
	s.run("group reset reports --topic orders --by-duration 1h")
	s.runBoth("group reset billing --topic orders --to-latest --execute")
	s.run("group reset reports --topic orders:0 --shift-by -10 --execute")
	s.run("group reset search --topic orders --to-latest --execute -o json")
	s.expectTranscript("reset")

	s.runBoth("group skip reports --topic orders:0")
	s.run("group skip reports --topic orders:0 --offset 7 --execute")
	s.run("group skip reports --topic orders:0 --save DIR/record.json --dead-letter ledger --execute -o json")
	saved, err := os.ReadFile(filepath.Join(s.dir, "record.json"))
	must(t, err)
	fmt.Fprintf(&s.transcript, "$ cat DIR/record.json\n%s", saved)
	s.fields = append(s.fields, jsonFields(t, "group skip --save", string(saved))...)
	s.expectTranscript("skip")

	s.runBoth("group copy reports reports-v2")
	s.expectTranscript("copy")

	s.runBoth("group delete-offsets search --topic orders:1")
	s.runBoth("group delete search")
	s.run("group delete billing --execute")
	s.run("group delete search --execute")
	s.expectTranscript("delete")

	s.runBoth("group undo search")
	s.run("group undo search --execute")
	s.run("group history -o json")
	s.run("group history search --id 2 -o json")
	s.expectTranscript("undo")

	s.runBoth("group restore DIR/backup.json")
	s.run("group restore DIR/backup.json --execute")
	s.expectTranscript("restore")
	if again := s.run("group backup reports search"); again != backup {
		t.Errorf("restored\n%s\nbut got\n%s", backup, again)
	}
	expectSurface(t, "json-changes", s.fields)
}

func TestMonitor(t *testing.T) {
	s := newScene(t)
	config := filepath.Join(s.dir, "tidemark.yaml")
	must(t, os.WriteFile(config, []byte("alerts: [{type: webhook, url: 'http://127.0.0.1:0', groups: [none], blind: false}]"), 0o600))
	flags := []string{"--config", config, "--metrics-compat", "kafka_exporter", "--metrics-compat", "kafka-lag-exporter"}
	s.commit("slow", "orders", 10)
	s.commit("gaining", "orders", 10)
	s.startMonitor(noon, flags...).Interrupt(t)

	// A second monitor on the same history has seen the groups twice.
	s.produce(s.client, "orders", 0, 20, 0)
	s.commit("slow", "orders", 15)
	s.commit("gaining", "orders", 90)
	s.commit("search", "orders", 120, 50)
	m := s.startMonitor(noon.Add(20*time.Second), flags...)
	for _, path := range []string{"/healthz", "/readyz", "/api/v1/groups", "/api/v1/group?name=billing", "/api/v1/group?name=misspelt", "/api/v1/group"} {
		m.get(path)
	}
	s.expectTranscript("api")
	_, backlog := m.request(http.MethodGet, "/api/v1/backlog?name=billing")
	s.fields = append(s.fields, jsonFields(t, "/api/v1/backlog", backlog)...)
	scrape := m.get("/metrics")
	s.expectTranscript("metrics")
	expectSurface(t, "metrics", metricNames(scrape))

	m.Interrupt(t)
	s.broker.Stop()
	blind := s.startMonitor(noon.Add(time.Minute), "--timeout", "100ms")
	_, group := blind.request(http.MethodGet, "/api/v1/group?name=archive")
	s.fields = append(s.fields, jsonFields(t, "/api/v1/group", group)...)
	if status, _ := blind.request(http.MethodGet, "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(group, `"verdict":"unknown"`) {
		t.Errorf("with the broker stopped, /readyz gave %d, and the group is %s", status, group)
	}
	expectSurface(t, "json-api", s.fields)
}

var (
	metricType  = regexp.MustCompile(`(?m)^# TYPE (.*)$`)
	metricLine  = regexp.MustCompile(`(?m)^(\w+)(\{.*\})? `)
	metricLabel = regexp.MustCompile(`(\w+)="`)
)

// metricNames lists each family with its type, and with its labels.
func metricNames(scrape string) (names []string) {
	for _, match := range metricType.FindAllStringSubmatch(scrape, -1) {
		names = append(names, match[1])
	}
	for _, series := range metricLine.FindAllStringSubmatch(scrape, -1) {
		var labels []string
		for _, label := range metricLabel.FindAllStringSubmatch(series[2], -1) {
			labels = append(labels, label[1])
		}
		slices.Sort(labels)
		names = append(names, series[1]+"{"+strings.Join(labels, ",")+"}")
	}
	return names
}

// A server does not list its routes, so new ones are added to testdata/surface/routes.txt by hand.
func TestRoutes(t *testing.T) {
	s := newScene(t)
	m := s.startMonitor(noon, "--allow-writes", "--show-records")
	_, noRoute := m.request(http.MethodGet, "/no-such-route")
	const noRouteText = "There is no such page"
	if !strings.Contains(noRoute, noRouteText) {
		t.Fatalf("an unknown route cannot be told by %q:\n%s", noRouteText, noRoute)
	}
	routes, err := os.ReadFile("testdata/surface/routes.txt")
	must(t, err)
	for route := range strings.Lines(string(routes)) {
		var method, path string
		var want int
		_, err := fmt.Sscan(route, &method, &path, &want)
		must(t, err)
		if status, body := m.request(method, path); status != want || strings.Contains(body, noRouteText) {
			t.Errorf("%s %s: want status %d, got %d", method, path, want, status)
		}
	}
}
