package monitor_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Setting("log.retention.check.interval.ms", "500"), harness.Setting("log.initial.task.delay.ms", "0"),
		harness.Setting("offsets.retention.check.interval.ms", "500"))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// monitor is the real binary, watching a cluster.
type monitor struct {
	*harness.Process
	command harness.Command
	addr    string
}

func startMonitor(t *testing.T, c *harness.Cluster, flags ...string) *monitor {
	m := &monitor{addr: harness.FreeAddr(t)}
	m.command = c.Tidemark(t, "monitor", "--http", m.addr, "--data-dir", t.TempDir(), "--interval", "250ms").WithArgs(flags...)
	m.Process = m.command.Start(t)
	return m
}

// scraper's limit is far above what a scrape takes, and below the wait of one that
// would ask a dead cluster.
var scraper = &http.Client{Timeout: 20 * time.Second}

func get(url string) (string, error) {
	resp, err := scraper.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// awaitText waits until a page holds all the texts, and returns it.
func awaitText(t *testing.T, p *harness.Process, url string, wants ...string) (page string) {
	t.Helper()
	p.Await(t, strings.Join(wants, " and "), func() (err error) {
		page, err = get(url)
		if err == nil && slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(page, want) }) {
			err = fmt.Errorf("got:\n%s", page)
		}
		return err
	})
	return page
}

func (m *monitor) awaitSeries(t *testing.T, lines ...string) string {
	t.Helper()
	for i := range lines {
		lines[i] = "\n" + lines[i] + "\n"
	}
	return awaitText(t, m.Process, "http://"+m.addr+"/metrics", lines...)
}

func produce(t *testing.T, c *harness.Cluster, topic string, partition int32, n, size int, at time.Time) {
	t.Helper()
	client := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(200_000))
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: make([]byte, size), Timestamp: at}
	}
	must(t, client.ProduceSync(harness.Context(t), records...).FirstErr())
}

func commit(t *testing.T, c *harness.Cluster, group, topic string, at ...int64) {
	t.Helper()
	var offsets kadm.Offsets
	for p, offset := range at {
		offsets.AddOffset(topic, int32(p), offset, -1)
	}
	must(t, c.Admin(t).CommitAllOffsets(harness.Context(t), group, offsets))
}

func verdict(group, name string) string {
	return fmt.Sprintf(`tidemark_group_verdict{group=%q,verdict=%q} 1`, group, name)
}

func TestRetentionByTimeOvertakesAStoppedGroup(t *testing.T) {
	t.Parallel()
	c, name := harness.SharedKafka(t), harness.Name(t)
	c.CreateTopic(t, name, 1, "retention.ms=3600000")
	produce(t, c, name, 0, 100, 10, time.Now().Add(-50*time.Minute))
	commit(t, c, name, name, 30)
	m := startMonitor(t, c, "--include-groups", name)
	m.awaitSeries(t, verdict(name, "at_risk"), fmt.Sprintf("tidemark_group_unread_records{group=%q} 70", name))

	// Kafka's clock cannot be moved, so the deadline is.
	_, err := c.Admin(t).AlterTopicConfigs(harness.Context(t), []kadm.AlterConfig{{Name: "retention.ms", Value: new("2400000")}}, name)
	must(t, err)
	lost := fmt.Sprintf("tidemark_group_lost_offsets_total{group=%q} 70", name)
	m.awaitSeries(t, verdict(name, "data_lost"), fmt.Sprintf("tidemark_group_unread_deleted_offsets{group=%q} 70", name), lost)

	m.Kill()
	commit(t, c, name, name, 100)
	m.Process = m.command.Start(t)
	m.awaitSeries(t, verdict(name, "ok"), lost)
	if res := m.Stop(t); res.ExitCode != 0 {
		t.Error(res)
	}
}

func TestRetentionBySizeOvertakesAStoppedGroup(t *testing.T) {
	t.Parallel()
	c, name := harness.SharedKafka(t), harness.Name(t)
	c.CreateTopic(t, name, 1, "retention.bytes=2000000", "segment.bytes=1048576")
	produce(t, c, name, 0, 100, 10_000, time.Now())
	commit(t, c, name, name, 0)
	m := startMonitor(t, c, "--include-groups", name, "--max-time-lag", "1h")
	m.awaitSeries(t, verdict(name, "ok"))
	produce(t, c, name, 0, 80, 10_000, time.Now())
	m.awaitSeries(t, verdict(name, "at_risk"), fmt.Sprintf("tidemark_group_unread_records{group=%q} 180", name))

	produce(t, c, name, 0, 150, 10_000, time.Now()) // enough for one segment to go, and not for two
	m.awaitSeries(t, verdict(name, "data_lost"))
	starts, err := c.Admin(t).ListStartOffsets(harness.Context(t), name)
	must(t, err)
	m.awaitSeries(t, fmt.Sprintf("tidemark_group_lost_offsets_total{group=%q} %d", name, starts[name][0].Offset))
}

func TestNodesAreKilledOneAndThenAll(t *testing.T) {
	t.Parallel()
	// A dead node stays a leader for its session, which must outlast a few samples.
	c := harness.StartKafka(t, harness.Nodes(3), harness.Setting("broker.session.timeout.ms", "15000"))
	c.CreateTopic(t, "orders", 3)
	groups := []string{"g0", "g1", "g2"} // one for each partition of the offsets topic
	healthy := []string{"tidemark_cluster_reachable 1", "tidemark_snapshot_complete 1"}
	blind := []string{"tidemark_cluster_reachable 0", "tidemark_snapshot_complete 0"}
	for p, group := range groups {
		produce(t, c, "orders", int32(p), 10, 10, time.Now())
		commit(t, c, group, "orders", 4, 4, 4)
		healthy = append(healthy, verdict(group, "ok"), fmt.Sprintf("tidemark_group_lag_offsets{group=%q} 18", group))
		blind = append(blind, verdict(group, "unknown"))
	}
	m := startMonitor(t, c, "--max-time-lag", "1h", "--timeout", "1m")
	// Whatever fails, every scrape is answered, lists every group, and has no wrong figure.
	await := func(lines ...string) (scrape string) {
		t.Helper()
		m.Await(t, strings.Join(lines, " and "), func() (err error) {
			scrape, err = get("http://" + m.addr + "/metrics")
			must(t, err)
			for line := range strings.Lines(scrape) {
				if strings.HasPrefix(line, "tidemark_group_partition_lag_offsets") && !strings.HasSuffix(line, " 6\n") {
					t.Fatal(line)
				}
			}
			if strings.Count(scrape, "\ntidemark_group_verdict") != 3 || !strings.Contains(scrape, "\ntidemark_groups_offsets_gone 0") {
				t.Fatal(scrape)
			}
			if slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(scrape, "\n"+line) }) {
				return fmt.Errorf("got:\n%s", scrape)
			}
			return nil
		})
		return scrape
	}
	m.awaitSeries(t, slices.Clone(healthy)...)

	c.Node(1).Kill(t) // the first bootstrap server
	await("tidemark_cluster_reachable 1", "tidemark_snapshot_complete 0", "tidemark_group_partition_lag_offsets")
	c.Node(2).Kill(t)
	c.Node(3).Kill(t)
	if scrape := await(blind...); strings.Contains(scrape, "lag_offsets") || !strings.Contains(scrape, "\ntidemark_snapshot_age_seconds") {
		t.Fatal(scrape)
	}
	c.Restart(t)
	await(healthy...)
}
