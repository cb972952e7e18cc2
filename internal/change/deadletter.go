package change

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
)

// deadLetterKeys are the headers that a skip adds, in order, after the record's own.
var deadLetterKeys = []string{"tidemark.group", "tidemark.topic", "tidemark.partition", "tidemark.offset", "tidemark.timestamp"}

// deadLetter gets a new timestamp, or retention could delete it on arrival.
func deadLetter(r *kgo.Record, topic, group string) *kgo.Record {
	letter := &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: slices.Clone(r.Headers)}
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	for i, value := range []string{group, r.Topic, number(int64(r.Partition)), number(r.Offset), number(r.Timestamp.UnixMilli())} {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: deadLetterKeys[i], Value: []byte(value)})
	}
	return letter
}

// DeadLetterOrigin returns the partition from which a skip took a record, and the
// headers that it had there. Of a record that was skipped twice, it gives the later skip.
func DeadLetterOrigin(r *kgo.Record) (origin Partition, headers []kgo.RecordHeader, ok bool) {
	for i := len(r.Headers) - len(deadLetterKeys); i >= 0; i-- {
		added := r.Headers[i : i+len(deadLetterKeys)]
		if slices.EqualFunc(added, deadLetterKeys, func(h kgo.RecordHeader, key string) bool { return h.Key == key }) {
			origin, ok = cluster.ParsePartition(string(added[1].Value) + ":" + string(added[2].Value))
			return origin, slices.Concat(r.Headers[:i], r.Headers[i+len(added):]), ok
		}
	}
	return origin, nil, false
}

// IsInternalTopic reports whether a topic holds the brokers' own state, which a foreign record can corrupt.
func IsInternalTopic(name string) bool {
	return slices.Contains([]string{cluster.OffsetsTopic, "__transaction_state", "__share_group_state", "__cluster_metadata", "__remote_log_metadata"}, name)
}
