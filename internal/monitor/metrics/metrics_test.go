package metrics

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/monitortest"
)

// estate has a group that lags on one partition, is past the end of another, and
// has no commit on the third, and a topic that nobody reads.
func estate(t *testing.T) *monitor.Snapshot {
	s := monitortest.Embedded(t)
	s.Options.AllPartitions = true
	s.CreateTopic("unread")
	s.ProduceTo("unread", 0, 3)
	s.Fill(monitortest.Topic, 3, 10)
	s.Commit("billing", 4, 12)
	return s.Sample()
}

func scrapeOf(t *testing.T, s *monitor.Snapshot, opts Options) string {
	t.Helper()
	opts.Now = time.Now
	server := httptest.NewServer(Handler(Source{func() *monitor.Snapshot { return s }, opts}))
	defer server.Close()
	resp, err := http.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || !resp.Uncompressed {
		t.Fatalf("compressed: %t, error: %v", resp.Uncompressed, err)
	}
	return string(body)
}

// expect takes whole lines, and after a ! what no line may hold.
func expect(t *testing.T, scrape, wants string) {
	t.Helper()
	lines := strings.Split(scrape, "\n")
	for want := range strings.Lines(strings.TrimSpace(wants)) {
		want = strings.TrimSpace(want)
		if absent, ok := strings.CutPrefix(want, "!"); ok && strings.Contains(scrape, absent) || !ok && !slices.Contains(lines, want) {
			t.Errorf("not met: %s", want)
		}
	}
	if t.Failed() {
		t.Log(scrape)
	}
}

func TestSeries(t *testing.T) {
	s := estate(t)
	expect(t, scrapeOf(t, s, Options{}), `
		tidemark_cluster_reachable 1
		tidemark_groups{verdict="past_end"} 1
		tidemark_groups{verdict="ok"} 0
		tidemark_group_verdict{group="billing",verdict="past_end"} 1
		tidemark_group_lag_offsets{group="billing"} 4
		tidemark_group_topic_unread_records{group="billing",topic="orders"} 16
		tidemark_group_partition_lag_offsets{group="billing",topic="orders",partition="1"} -2
		tidemark_group_partition_unread_records{group="billing",topic="orders",partition="2"} 10
		# TYPE tidemark_group_lost_offsets_total counter
		!lag_offsets{group="billing",topic="orders",partition="2"}
		!consume_rate
		!NaN
		!kafka_`)
	expect(t, scrapeOf(t, s, Options{Dialects: []Dialect{KafkaExporter}}), `
		kafka_brokers 1
		kafka_topic_partitions{topic="orders"} 3
		kafka_topic_partition_current_offset{topic="unread",partition="0"} 3
		kafka_topic_partition_oldest_offset{topic="unread",partition="0"} 0
		kafka_topic_partition_leader_is_preferred{topic="orders",partition="2"} 1
		kafka_topic_partition_in_sync_replica{topic="orders",partition="2"} 1
		kafka_topic_partition_under_replicated_partition{topic="orders",partition="2"} 0
		kafka_consumergroup_members{consumergroup="billing"} 0
		kafka_consumergroup_lag{consumergroup="billing",topic="orders",partition="0"} 6
		kafka_consumergroup_lag{consumergroup="billing",topic="orders",partition="2"} -1
		kafka_consumergroup_current_offset{consumergroup="billing",topic="orders",partition="2"} -1
		kafka_consumergroup_current_offset_sum{consumergroup="billing",topic="orders"} 16
		kafka_consumergroup_lag_sum{consumergroup="billing",topic="orders"} 4
		!cluster_name`)
	expect(t, scrapeOf(t, s, Options{Dialects: []Dialect{KafkaLagExporter}, ClusterName: "prod"}), `
		kafka_partition_latest_offset{cluster_name="prod",topic="orders",partition="1"} 10
		kafka_consumergroup_group_offset{cluster_name="prod",group="billing",topic="orders",partition="0",member_host="unknown",consumer_id="unknown",client_id="unknown"} 4
		kafka_consumergroup_group_max_lag{cluster_name="prod",group="billing"} 6
		kafka_consumergroup_group_sum_lag{cluster_name="prod",group="billing"} 6
		kafka_consumergroup_group_topic_sum_lag{cluster_name="prod",group="billing",topic="orders"} 6
		!consumergroup="`)
	expect(t, scrapeOf(t, s, Options{Dialects: []Dialect{KafkaExporter, KafkaLagExporter}, TotalsOnly: true}), `
		tidemark_group_topic_lag_offsets{group="billing",topic="orders"} 4
		kafka_consumergroup_lag_sum{consumergroup="billing",topic="orders"} 4
		!partition="`)
}

func TestBeforeTheFirstSampleNothingIsClaimed(t *testing.T) {
	expect(t, scrapeOf(t, &monitor.Snapshot{}, Options{Dialects: []Dialect{KafkaExporter, KafkaLagExporter}}), `
		tidemark_cluster_reachable 0
		!age_seconds
		!verdict=
		!kafka_`)
}

func FuzzLabel(f *testing.F) {
	f.Add("a\"\\\n\xff")
	f.Fuzz(func(t *testing.T, name string) {
		label := string(appendLabel(nil, "group", name))
		bare := strings.NewReplacer(`\\`, "", `\"`, "", `\n`, "").Replace(label[len(`,group="`) : len(label)-1])
		if !utf8.ValidString(label) || strings.ContainsAny(bare, "\"\\\n") {
			t.Fatalf("%q gave %q", name, label)
		}
	})
}
