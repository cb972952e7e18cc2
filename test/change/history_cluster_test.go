package change

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cabletest"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/test/harness"
)

// TestHistoryOnClustersOfItsOwn needs short sessions, and compacts the offsets topic.
func TestHistoryOnClustersOfItsOwn(t *testing.T) {
	t.Parallel()
	for kind, start := range map[harness.Kind]func(testing.TB, ...harness.Option) *harness.Cluster{harness.Kafka: harness.StartKafka, harness.Embedded: harness.StartEmbedded} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			c := start(t, harness.Setting("log.cleaner.backoff.ms", "100"), harness.Setting("log.initial.task.delay.ms", "0"),
				harness.Setting("group.consumer.min.session.timeout.ms", "6000"), harness.Setting("group.consumer.session.timeout.ms", "6000"))
			t.Run("a member dies", func(t *testing.T) {
				for name, protocol := range protocols {
					t.Run(name, func(t *testing.T) {
						t.Parallel()
						aMemberDies(t, newScene(t, c), protocol)
					})
				}
			})
			t.Run("compaction", func(t *testing.T) { afterCompaction(t, newScene(t, c)) })
		})
	}
}

// aMemberDies after it has read 50 records past its commit. The other member has a backlog
// of its own, which is not read again.
func aMemberDies(t *testing.T, s *scene, protocol []kgo.Opt) {
	topic, wire := s.name+"-own", new(cabletest.Cable)
	s.cluster.CreateTopic(t, topic, 1, "retention.ms=-1")
	s.Fill(topic, 0, 150, nine)
	s.Commit(s.name, topic, 0, at(100))
	s.join(s.name, protocol)
	doomed := s.join(topic, append([]kgo.Opt{kgo.ClientID("doomed"), kgo.Dialer(wire.Dial), kgo.SessionTimeout(6 * time.Second),
		kgo.HeartbeatInterval(500 * time.Millisecond), kgo.RetryTimeout(time.Second)}, protocol...))
	for read := 0; read < 50; {
		fetches := doomed.PollFetches(harness.Context(t))
		s.Must(fetches.Err())
		read += fetches.NumRecords()
	}
	wire.Cut()
	harness.Eventually(t, "the member to be missed", func() error {
		if e := s.events()[0]; len(e.Left) == 0 {
			return errors.New(e.Summary)
		}
		return nil
	})
	saysText(t, s.latest(timeline.Rebalance, "0: 100 to 150, -").Summary, "from 2 to 1 member", "Left: doomed on 127.0.0.1.", "At most 50 records")
	says(t, s.group(0, "events"), "Joined: doomed on 127.0.0.1.", "Joined: worker-7 on 127.0.0.1.")
}

func afterCompaction(t *testing.T, s *scene) {
	s.Commit(s.name, s.name, 1, at(1))
	cleaned := instant()
	s.Commit(s.name, s.name, 1, at(2))
	instant()
	s.Commit(s.name, s.name, 1, at(3))
	setCompaction := func(millis, ratio string) {
		altered, err := s.Admin.AlterTopicConfigs(t.Context(),
			[]kadm.AlterConfig{{Name: "segment.ms", Value: &millis}, {Name: "min.cleanable.dirty.ratio", Value: &ratio}}, cluster.OffsetsTopic)
		s.Must(err)
		s.Must(altered[0].Err)
	}
	setCompaction("100", "0.001")
	harness.Eventually(t, "the commit to be cleaned away", func() error {
		s.Commit(s.name, s.name, 1, at(3)) // The active segment is never cleaned, so keep rolling it.
		r := s.cli.Run(t, "group", "reset", s.name, "--topic", s.p1, "--as-of", cleaned)
		if r.Code == 0 {
			says(t, r, "replays 2")
		}
		if !strings.Contains(r.Stderr, "does not reach back") {
			return errors.New(r.String())
		}
		return nil
	})
	setCompaction("3600000", "1")
	// A compaction that is under way can still move the earliest time.
	harness.Eventually(t, "the earliest time to be answered", func() error {
		refusal := s.group(1, "reset", "--all-topics", "--as-of", cleaned)
		m := earliestTime.FindStringSubmatch(refusal.Stderr)
		if m == nil {
			return errors.New(refusal.String())
		}
		says(t, refusal, "--monitor URL")
		if r := s.cli.Run(t, "group", "reset", s.name, "--all-topics", "--as-of", m[1], "--execute"); r.Code != 0 {
			return errors.New(r.String())
		}
		return nil
	})
	s.expect(commits{s.p0: tagged, s.p1: at(3)})
	says(t, s.group(0, "events"), "has been compacted")
}
