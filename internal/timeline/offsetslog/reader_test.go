package offsetslog

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

var (
	ten  = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	home = cluster.Partition{Topic: cluster.OffsetsTopic}
)

func minute(n int) time.Time { return ten.Add(time.Duration(n) * time.Minute) }

// commit is a record of group g on t:0, in the format of brokers before Kafka 2.1.
func commit(position, offset int64, at time.Time) *kgo.Record {
	key := kmsg.OffsetCommitKey{Version: 1, Group: "g", Topic: "t"}
	value := kmsg.OffsetCommitValue{Version: 1, Offset: offset}
	return &kgo.Record{Key: key.AppendTo(nil), Value: value.AppendTo(nil), Offset: position, Timestamp: at}
}

func positionAt(at time.Time, present []cluster.Commit, records ...*kgo.Record) ([]timeline.Held, error) {
	p := timeline.NewPosition("g", at)
	r := newReader(p.Add, nil)
	g := r.follow("g")
	g.expect(present)
	for _, record := range records {
		r.add(record)
	}
	r.finish(r.cleaning.next)
	covered := r.coverage(g, home)
	if covered.Err != nil {
		return nil, covered.Err
	}
	p.Coverage = covered.Value
	return p.All()
}

func TestAClockThatWentBackNeverGivesALaterCommit(t *testing.T) {
	held, err := positionAt(minute(5), nil, commit(0, 10, minute(1)), commit(1, 20, minute(9)), commit(2, 30, minute(4)))
	if err != nil || held[0].Offset != 10 || held[0].Certain || held[0].LeaderEpoch != -1 {
		t.Errorf("want 10, marked as uncertain; got %+v, %v", held, err)
	}
	_, err = positionAt(minute(5), nil, commit(0, 10, minute(1)), commit(1, 20, minute(9)), commit(2, 3, minute(4)))
	if _, ambiguous := errors.AsType[*timeline.Ambiguous](err); !ambiguous {
		t.Errorf("with a rewind among them, want a refusal; got %v", err)
	}
}

func TestAHistoryThatCannotBeTrustedIsRefused(t *testing.T) {
	newer, short, stranger := commit(1, 20, minute(2)), commit(1, 20, minute(2)), commit(1, 20, minute(2))
	newer.Value[1], short.Value, stranger.Key = 9, short.Value[:5], []byte{0, 99, 0, 1, 'g'}
	elsewhere := []cluster.Commit{{Partition: cluster.Partition{Topic: "u"}}}
	for want, c := range map[string]struct {
		second  *kgo.Record
		present []cluster.Commit
	}{
		"its version is 9":                 {second: newer},
		"offset 1: a record of type 1":     {second: short},
		"has no record of the commit that": {second: stranger, present: elsewhere},
	} {
		if _, err := positionAt(minute(5), c.present, commit(0, 10, minute(1)), c.second); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	sample := commit(0, 10, ten)
	f.Add(sample.Key, sample.Value)
	for _, kind := range []byte{2, 3, 5, 8} {
		f.Add([]byte{0, kind, 0, 1, 'g', 0, 1, 'm'}, []byte{0, 0, 0, 0, 2, 'c', 2, 'h', 0, 0, 0, 0xff, 0xff, 0x7f})
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		held, err := positionAt(ten, nil, &kgo.Record{Key: key, Value: value, Timestamp: ten})
		if err == nil && len(held) > 0 && held[0].Offset < 0 {
			t.Errorf("a commit of %d", held[0].Offset)
		}
	})
}
