package lag_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

const (
	randomPartitions = 6
	randomGroups     = 8
)

// librdkafka is the judge here, as it shares no code with the counting.
func TestUnreadIsWhatAReadCommittedConsumerReceives(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			compacted, settings := seed%2 == 1, []string(nil)
			if compacted {
				settings = append([]string{"cleanup.policy=compact,delete"}, compacting[1:]...)
			}
			onBoth(t, randomPartitions, settings, func(s *scene) {
				random := rand.New(rand.NewPCG(seed, 0))
				s.buildRandomLogs(random, compacted)
				s.compareWithConsumer(s.commitAtRandom(random))
			})
		})
	}
}

// buildRandomLogs interleaves plain writes with two producers' transactions. It
// leaves one transaction open, and cuts the starts off some partitions.
func (s *scene) buildRandomLogs(random *rand.Rand, compacted bool) {
	write := func(client *kgo.Client, partition int32, age time.Duration) {
		records := s.records(partition, 1+random.IntN(30), age)
		for _, r := range records {
			r.Key = []byte(strconv.Itoa(random.IntN(60)))
			r.Value = make([]byte, 1+random.IntN(600))
		}
		s.send(client, records...)
	}
	for p := range int32(randomPartitions) {
		for range 2 { // the first goes when the partition is compacted
			s.produce(p, 1, 2*time.Hour)
		}
	}
	clients := []*kgo.Client{s.transactional("a"), s.transactional("b"), s.producer(kgo.ProducerBatchCompression(kgo.NoCompression()))}
	open := map[*kgo.Client]bool{}
	end := func(client *kgo.Client) {
		s.check(client.EndTransaction(s.Context(), kgo.TransactionEndTry(random.IntN(2) == 0)))
		delete(open, client)
	}
	for range 80 {
		i := random.IntN(len(clients))
		client := clients[i]
		if i < 2 && !open[client] {
			s.check(client.BeginTransaction())
			open[client] = true
		}
		write(client, random.Int32N(randomPartitions), 2*time.Hour)
		if open[client] && random.IntN(3) == 0 {
			end(client)
		}
	}
	for _, client := range clients {
		if open[client] {
			end(client)
		}
	}
	if compacted {
		for p := range int32(randomPartitions) {
			write(s.writer, p, 0)
		}
		harness.Eventually(s.T, "compaction", func() error {
			for p, offsets := range s.consume() {
				if offsets[0] == 0 {
					return fmt.Errorf("partition %d is not compacted", p)
				}
			}
			return nil
		})
	}
	for p := range int32(randomPartitions / 2) {
		s.deleteBefore(p, random.Int64N(s.end(p)+1))
	}
	s.check(clients[0].BeginTransaction())
	write(clients[0], 0, 0)
	write(s.writer, 0, 0)
}

func (s *scene) end(partition int32) int64 {
	ends, err := s.admin.ListEndOffsets(s.Context(), s.name)
	s.check(errors.Join(err, ends.Error()))
	return ends[s.name][partition].Offset
}

// commitAtRandom returns the groups, some of which leave partitions uncommitted.
func (s *scene) commitAtRandom(random *rand.Rand) []string {
	groups := make([]string, randomGroups)
	for i := range groups {
		offsets := make([]int64, randomPartitions-random.IntN(2))
		for p := range offsets {
			offsets[p] = random.Int64N(s.end(int32(p)) + 1)
		}
		if i == 0 {
			offsets[0] = 0 // kcat will join this group, and never ends from beyond an open transaction
		}
		groups[i] = fmt.Sprint(s.name, "-", i)
		s.commit(groups[i], offsets...)
	}
	return groups
}

// consume returns the offsets that kcat receives from each partition.
func (s *scene) consume(args ...string) map[int32][]int64 {
	if args == nil {
		args = []string{"-C", "-t", s.name, "-o", "beginning"}
	}
	out := s.cluster.Kcat(s.T, "-e", "-q", "-f", `%p %o\n`, "-X", "isolation.level=read_committed",
		"-X", "auto.offset.reset=earliest", "-X", "fetch.wait.max.ms=10").WithArgs(args...).Output(s.T)
	received := map[int32][]int64{}
	for line := range strings.Lines(out) {
		var partition int32
		var offset int64
		_, err := fmt.Sscan(line, &partition, &offset)
		s.check(err)
		received[partition] = append(received[partition], offset)
	}
	return received
}

func (s *scene) compareWithConsumer(groups []string) {
	var received map[int32][]int64
	var described []group
	harness.Eventually(s.T, "logs that the cleaner has left alone", func() error {
		received = s.consume()
		described = s.report(append([]string{"group", "describe"}, groups...)...).Groups
		if fmt.Sprint(received) != fmt.Sprint(s.consume()) {
			return errors.New("they changed")
		}
		return nil
	})
	for _, g := range described {
		for _, r := range g.Rows {
			offsets, read := received[r.Partition], 0
			if r.Committed != nil {
				read, _ = slices.BinarySearch(offsets, *r.Committed)
			}
			if want := int64(len(offsets) - read); !r.UnreadExact || *r.Unread != want {
				s.Errorf("%s, partition %d: %s, but a consumer receives %d", g.Name, r.Partition, r, want)
			}
		}
	}
	// A member of the group itself receives as many.
	resumed := s.consume("-G", described[0].Name, s.name)
	for _, r := range described[0].Rows {
		if got := len(resumed[r.Partition]); int64(got) != *r.Unread {
			s.Errorf("partition %d: %s, but a member received %d", r.Partition, r, got)
		}
	}
}
