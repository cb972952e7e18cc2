package clients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/tidemark/test/harness"
)

const burrowSettings = `
[zookeeper]
servers = [%[1]q]

[httpserver.default]
address = %[2]q

[evaluator.default]
class-name = "caching"
expire-cache = 1

[client-profile.default]
kafka-version = "2.1.0"

[cluster.local]
class-name = "kafka"
servers = [%[3]q]
client-profile = "default"
topic-refresh = 1
offset-refresh = 1

[consumer.local]
class-name = "kafka"
cluster = "local"
servers = [%[3]q]
client-profile = "default"
`

// This runs on the embedded broker alone: Debian's Burrow predates both the
// requests and the record format of Kafka 4.
func TestBurrowReadsCommitsFromTheOffsetsTopic(t *testing.T) {
	t.Parallel()
	c := harness.StartEmbedded(t, harness.Topic("orders", 1))
	c.Kcat(t, "-P", "-t", "orders").WithStdin(joinLines(keyedLines(10))).Output(t)
	c.Kcat(t, "-G", "billing", "-X", "auto.offset.reset=earliest", "-c", "1", "orders").Output(t)

	addr := harness.FreeAddr(t)
	settings := harness.WriteFile(t, "burrow.toml", fmt.Sprintf(burrowSettings, harness.StartZooKeeper(t), addr, c.Addr()))
	burrow := harness.Program("Burrow", "-config-dir", filepath.Dir(settings)).In(t.TempDir()).Start(t)

	// Burrow drops the commits that it reads before it knows the log's end.
	burrow.Await(t, "Burrow to show the commit", func() error {
		commit(t, c, "billing", "orders", 7)
		return burrowShows(addr, "billing", 7, 3)
	})
}

func commit(t *testing.T, c *harness.Cluster, group, topic string, offset int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	admin := c.Admin(t)
	defer admin.Close()
	check(t, admin.CommitAllOffsets(harness.Context(t), group, offsets))
}

func burrowShows(addr, group string, offset, lag int64) error {
	response, err := http.Get("http://" + addr + "/v3/kafka/local/consumer/" + group + "/lag")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var body struct {
		Status struct {
			Partitions []struct {
				End struct{ Offset int64 }
				Lag int64 `json:"current_lag"`
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		return err
	}
	if got := body.Status.Partitions; len(got) != 1 || got[0].End.Offset != offset || got[0].Lag != lag {
		return fmt.Errorf("%s, with the partitions %+v", response.Status, got)
	}
	return nil
}
