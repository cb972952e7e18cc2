// Package consumer_test runs the consumer package and "tidemark consume" beside
// librdkafka, on Apache Kafka and on the embedded broker.
package consumer_test

import (
	"flag"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) {
	// The scenarios mostly wait. The command line, parsed later, can still say otherwise.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	// Under the consumer protocol a hung librdkafka holds on until its session ends.
	harness.Main(m, harness.Setting("group.consumer.session.timeout.ms", "15000"), harness.Setting("group.consumer.min.session.timeout.ms", "15000"))
}

// TestScenarios plays each script in testdata/scenarios through both clients,
// under both group protocols, on both brokers. The script says what each step
// must give, so all eight runs agree. See README.md there for its form.
func TestScenarios(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/scenarios/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, path := range paths {
		script, err := os.ReadFile(path)
		check(t, err)
		for _, protocol := range []string{"classic", "consumer"} {
			for client := range openers {
				t.Run(strings.TrimSuffix(filepath.Base(path), ".txt")+"/"+protocol+"/"+client, func(t *testing.T) {
					t.Parallel()
					harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
						newStage(t, c, protocol, client).play(path, string(script))
					})
				})
			}
		}
	}
}
