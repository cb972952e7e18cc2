package consumer_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

// shape returns the type of each field of a document, by its path.
func shape(value any, path, topic string, into map[string]string) {
	object, ok := value.(map[string]any)
	if !ok {
		into[path] = fmt.Sprintf("%T", value)
	}
	for name, field := range object {
		if name == topic || path == ".brokers" {
			name = "*"
		}
		shape(field, path+"."+name, topic, into)
	}
}

func TestStatisticsHaveTheShapeOfLibrdkafkas(t *testing.T) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
		s := newStage(t, c, "classic", ours)
		s.play("script", `topic 1
produce 0:1
open ours statistics.interval.ms=50 group.id=ours-`+s.name+`
open-other theirs statistics.interval.ms=50
ours read => 0:0=a
theirs read => 0:0=a
ours stats => app_offset=1
theirs stats => app_offset=1`)
		shapes := make(map[string]map[string]string)
		for name, consumer := range s.consumers {
			var document any
			check(t, json.Unmarshal([]byte(consumer("stats", "")), &document))
			shapes[name] = make(map[string]string)
			shape(document, "", s.name, shapes[name])
		}
		only := func(a, b string) (fields []string) {
			for _, path := range slices.Sorted(maps.Keys(shapes[a])) {
				// Of a broker's many figures, and of the producer's batches, we promise none.
				spared := a == "theirs" && (strings.HasPrefix(path, ".brokers.") || strings.HasPrefix(path, ".topics.*.batch"))
				if shapes[a][path] != shapes[b][path] && !spared && !strings.Contains(path, ".-1.") {
					fields = append(fields, path)
				}
			}
			return fields
		}
		const partition = ".topics.*.partitions.0."
		if got, want := only("ours", "theirs"), []string{".cgrp.assignment.*", ".cgrp.member_id", partition + "time_lag_ms"}; !slices.Equal(got, want) {
			t.Errorf("we add %q, want %q", got, want)
		}
		// These describe the producer, or librdkafka's insides.
		want := []string{".metadata_cache_cnt", ".msg_cnt", ".msg_max", ".msg_size", ".msg_size_max", ".simple_cnt", ".txmsg_bytes", ".txmsgs"}
		for field := range strings.FieldsSeq("acked_msgid msgq_bytes msgq_cnt msgs_inflight next_ack_seq next_err_seq rx_ver_drops txbytes txmsgs xmit_msgq_bytes xmit_msgq_cnt") {
			want = append(want, partition+field)
		}
		slices.Sort(want)
		if got := only("theirs", "ours"); !slices.Equal(got, want) {
			t.Errorf("we lack %q, want %q", got, want)
		}
	})
}
