package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// originKeys are the headers that end each copy, in order.
var originKeys = [...]string{"tidemark.replay.id", "tidemark.replay.topic", "tidemark.replay.partition", "tidemark.replay.offset", "tidemark.replay.timestamp"}

// clockMargin allows for a broker that sets timestamps by a clock behind ours.
const clockMargin = time.Hour

// id names a replay through all its runs. It holds the time of the first, which says where to look for copies.
type id struct {
	text  string
	began time.Time
}

func idOf(request Request, now time.Time) (id, error) {
	if request.Resume == "" {
		return id{strconv.FormatInt(now.UnixMilli(), 36) + "-" + strings.ToLower(rand.Text()[:6]), time.UnixMilli(now.UnixMilli())}, nil
	}
	parts := strings.Split(request.Resume, "-")
	millis, err := strconv.ParseInt(parts[0], 36, 64)
	if err == nil && len(parts) == 3 {
		if earlier := (id{parts[0] + "-" + parts[1], time.UnixMilli(millis)}); earlier.token(request) == request.Resume {
			return earlier, nil
		}
	}
	return id{}, errors.New("--resume does not belong to this topic, range and target: run the command just as it was printed")
}

// token ties the id to one request. With a wider range, records that were never copied would pass for copied.
func (i id) token(r Request) string {
	sum := crc32.NewIEEE()
	fmt.Fprintln(sum, i.text, r.Topic, r.ToTopic)
	for _, p := range slices.Sorted(slices.Values(r.Partitions)) {
		from, hasFrom := r.From.OffsetIn(p)
		until, hasUntil := r.Until.OffsetIn(p)
		fmt.Fprintln(sum, p, from, hasFrom, until, hasUntil)
	}
	return fmt.Sprintf("%s-%08x", i.text, sum.Sum32())
}

func (i id) stamp(headers []kgo.RecordHeader, r *kgo.Record) []kgo.RecordHeader {
	stamped := append(make([]kgo.RecordHeader, 0, len(headers)+len(originKeys)), headers...)
	number := func(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
	for n, value := range [...][]byte{[]byte(i.text), []byte(r.Topic), number(int64(r.Partition)), number(r.Offset), number(r.Timestamp.UnixMilli())} {
		stamped = append(stamped, kgo.RecordHeader{Key: originKeys[n], Value: value})
	}
	return stamped
}

// origin reads what stamp wrote, if this replay wrote it.
func (i id) origin(r *kgo.Record) (partition int32, offset int64, ours bool) {
	stamp := r.Headers[max(len(r.Headers)-len(originKeys), 0):]
	if len(stamp) < len(originKeys) || stamp[0].Key != originKeys[0] || string(stamp[0].Value) != i.text {
		return 0, 0, false
	}
	number, err := strconv.ParseInt(string(stamp[2].Value), 10, 32)
	offset, err2 := strconv.ParseInt(string(stamp[3].Value), 10, 64)
	return int32(number), offset, err == nil && err2 == nil
}

// route leads from a partition of the source to one of a target.
type route struct{ from, to int32 }

// copies is what a target holds of a replay. Along a route records are written in order and with
// no holes, so the last says it all, even once compaction has removed some before it.
type copies struct {
	last     map[route]int64
	repeated int64
}

func (r *Replayer) findCopies(ctx context.Context, p *Plan, t *Target) (copies, error) {
	since := p.id.began
	if !t.ownClock {
		since = since.Add(-clockMargin)
	}
	// Uncommitted, or another producer's open transaction would hide them.
	selected, err := r.Cluster.Select(ctx, cluster.Selection{Topic: t.Topic, From: cluster.Edge{Time: since}, Uncommitted: true})
	if err != nil {
		return copies{}, err
	}
	for _, s := range selected {
		if s.Err != nil {
			return copies{}, fmt.Errorf("cannot read partition %s: %w", s.Partition, s.Err)
		}
	}
	found := copies{last: map[route]int64{}}
	covered := r.Cluster.Read(ctx, cluster.Read{
		Ranges: cluster.Ranges(selected), SkipDeleted: true, Uncommitted: true,
		Progress: func(_, bytes int64) { r.progressf("looking for copies in %s: %s read", t.Topic, text.Bytes(bytes)) },
		Visit: func(records []*kgo.Record) error {
			for _, record := range records {
				from, offset, ours := p.id.origin(record)
				if !ours {
					continue
				}
				if p.request.ToTopic != "" && t.partitionFor(from, record.Key) != record.Partition {
					return errors.New("partitions have been added since the replay began")
				}
				if last, ok := found.last[route{from, record.Partition}]; ok && offset <= last {
					found.repeated++
				} else {
					found.last[route{from, record.Partition}] = offset
				}
			}
			return nil
		},
	})
	for _, part := range covered {
		if part.Err != nil {
			return copies{}, fmt.Errorf("reading %s: %w", part.Partition, part.Err)
		}
	}
	return found, nil
}
