//go:build franzgo

// Package franzgo runs franz-go's own integration tests, unmodified and straight
// from the module cache, against the embedded broker. It is too long for CI: use
// "make franzgo".
package franzgo

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/test/harness"
)

const (
	suite         = "github.com/twmb/franz-go/pkg/kgo"
	noShareGroups = "the broker has no share groups"
)

// expectedSkips are the tests that may skip themselves. Every other must pass.
var expectedSkips = map[string]string{
	"TestShareGroup":                     noShareGroups,
	"TestShareGroupETL":                  noShareGroups,
	"TestShareGroupAckOnClose":           noShareGroups,
	"TestShareGroupOffsetsAdmin":         noShareGroups,
	"TestConsumeRegexShareSkipsInternal": noShareGroups,
	"TestOAuthAuth":                      "the broker has no OAUTHBEARER login",

	"TestIssueProduceBrokerTooOldFailsRecords": "the broker advertises Produce v0, without which older librdkafka does not compress",
}

func TestMain(m *testing.M) { harness.Main(m) }

func TestFranzGoIntegrationSuite(t *testing.T) {
	c := harness.StartEmbedded(t,
		harness.Listener("LOGIN", "SASL_PLAINTEXT"),
		harness.Setting("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256"),
		harness.Setting("listener.name.login.plain.sasl.jaas.config",
			`org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="secret";`))

	names := integrationTests(t)
	run := harness.Program("go", "test", "-json", "-count=1", "-timeout=50m", "-run", "^("+strings.Join(names, "|")+")$", suite).
		WithEnv("KGO_SEEDS="+c.Addr(), "KGO_TEST_RF=1", "KGO_LOG_LEVEL=none",
			"KGO_TEST_SCRAM_SEEDS="+c.ListenerAddr("LOGIN"), "KGO_TEST_SCRAM=alice:secret")
	run.Timeout = 55 * time.Minute
	result := run.Run(t)

	outcomes := parseOutcomes(t, result.Stdout)
	for _, name := range names {
		if outcomes[name] == nil {
			t.Errorf("%s did not run", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		switch o := outcomes[name]; {
		case o.action == "pass":
			t.Logf("pass %s (%.0f s)", name, o.seconds)
		case o.action == "skip" && expectedSkips[name] != "":
			t.Logf("skip %s: %s", name, expectedSkips[name])
		default:
			t.Errorf("%s %s\n%s", o.action, name, o.output.String())
		}
	}
	if result.ExitCode != 0 {
		t.Errorf("go test ended with %s", result)
	}
}

var (
	testFunction = regexp.MustCompile(`(?ms)^func (Test\w+)\(.*?^}`)
	usesBroker   = regexp.MustCompile(`newTestClient|tmpTopic|adm\(\)|scramSeeds|oauthSeeds`)
)

// integrationTests leaves out the unit tests, which say nothing about a broker,
// and some of which dial fixed ports.
func integrationTests(t *testing.T) []string {
	dir := strings.TrimSpace(harness.Program("go", "list", "-f", "{{.Dir}}", suite).Output(t))
	files, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, function := range testFunction.FindAllSubmatch(source, -1) {
			if usesBroker.Match(function[0]) {
				names = append(names, string(function[1]))
			}
		}
	}
	if len(names) == 0 {
		t.Fatalf("no integration tests in %s", dir)
	}
	return names
}

type outcome struct {
	action  string
	seconds float64
	output  strings.Builder
}

// parseOutcomes reads the events of "go test -json", by test and subtest.
func parseOutcomes(t *testing.T, events string) map[string]*outcome {
	outcomes := map[string]*outcome{}
	for line := range strings.Lines(events) {
		var event struct {
			Action, Test, Output string
			Elapsed              float64
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("go test printed %q: %v", line, err)
		}
		if event.Test == "" {
			continue
		}
		switch event.Action {
		case "run":
			outcomes[event.Test] = &outcome{action: "unfinished"}
		case "output":
			outcomes[event.Test].output.WriteString(event.Output)
		case "pass", "fail", "skip":
			outcomes[event.Test].action, outcomes[event.Test].seconds = event.Action, event.Elapsed
		}
	}
	return outcomes
}
