package translate

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
)

// offsetHeaders are where Redpanda Migrator and kafka-backup put a copy's source offset.
var offsetHeaders = []string{"redpanda-migrator-offset", "x-original-offset"}

// followOffsetHeaders steps toward a source offset by what the copies say of themselves.
func (r *partitionReader) followOffsetHeaders(sourceOffset int64, log *Log) (hints []int64, err error) {
	const steps, markers = 4, 8
	at := log.End
	for range steps {
		from, found := max(min(at, log.End-markers), log.Start), false
		err := r.visit(from, min(from+markers, log.End), func(batch []*kgo.Record) error {
			var origin int64
			if origin, found = originOf(batch[0]); found {
				at = batch[0].Offset + (sourceOffset - origin)
			}
			return errEnough
		})
		if err != nil || !found {
			return hints, err
		}
		hints = []int64{at}
	}
	return hints, nil
}

func originOf(r *kgo.Record) (offset int64, found bool) {
	for _, h := range slices.Backward(r.Headers) {
		if !slices.Contains(offsetHeaders, h.Key) {
			continue
		}
		if offset, err := strconv.ParseInt(string(h.Value), 10, 64); err == nil {
			return offset, true
		} else if len(h.Value) == 8 {
			return int64(binary.BigEndian.Uint64(h.Value)), true
		}
	}
	return 0, false
}

// offsetSyncs are MirrorMaker's notes of a source offset and its copy's, by source partition.
type offsetSyncs map[cluster.Partition][]offsetSync

type offsetSync struct{ source, target int64 }

const (
	syncsBudget = 64 << 20
	mostSyncs   = 256 // for each partition
)

// readOffsetSyncs reads them from whichever cluster has them. As they are only hints, failures are ignored.
func readOffsetSyncs(ctx context.Context, wanted []cluster.Partition, clusters ...*cluster.Cluster) offsetSyncs {
	syncs := make(offsetSyncs, len(wanted))
	for _, p := range wanted {
		syncs[p] = nil
	}
	named := func(topic string) bool { return strings.HasPrefix(topic, "mm2-offset-syncs.") }
	for _, c := range clusters {
		_, _ = readMirrorMakerTopics(ctx, c, named, syncsBudget, syncs.add)
	}
	return syncs
}

func (s offsetSyncs) add(r *kgo.Record) {
	key, value := kbin.Reader{Src: r.Key}, kbin.Reader{Src: r.Value}
	p, pair := cluster.Partition{Topic: key.String(), ID: key.Int32()}, offsetSync{value.Int64(), value.Int64()}
	known, wanted := s[p]
	if !wanted || !key.Ok() || !value.Ok() {
		return
	}
	if len(known) == mostSyncs { // every other one goes
		for i := range mostSyncs / 2 {
			known[i] = known[2*i]
		}
		known = known[:mostSyncs/2]
	}
	s[p] = append(known, pair)
}

// hints guesses from the nearest sync.
func (s offsetSyncs) hints(p cluster.Partition, sourceOffset int64) []int64 {
	if len(s[p]) == 0 {
		return nil
	}
	nearest := s[p][0]
	for _, pair := range s[p] {
		if max(pair.source-sourceOffset, sourceOffset-pair.source) < max(nearest.source-sourceOffset, sourceOffset-nearest.source) {
			nearest = pair
		}
	}
	return []int64{nearest.target + (sourceOffset - nearest.source)}
}
