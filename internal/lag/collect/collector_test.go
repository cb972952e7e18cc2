package collect_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/monitor/monitortest"
)

const orders = monitortest.Topic

// scene is a cluster with a collector on it.
type scene struct {
	*monitortest.Scene
	collector collect.Collector
	cluster   *cluster.Cluster
}

func newScene(t *testing.T, start func(testing.TB) *monitortest.Scene) *scene {
	t.Parallel()
	s := &scene{Scene: start(t)}
	s.collector = collect.Collector{Budget: collect.DefaultBudget, MaxTimeLag: time.Minute, Now: s.Now}
	s.cluster = cluster.New(s.Client(), cluster.Options{})
	return s
}

func embedded(t testing.TB) *monitortest.Scene { return monitortest.Embedded(t) }
func fake(t testing.TB) *monitortest.Scene     { return monitortest.Fake(t) }

func (s *scene) collect(known collect.Known) *lag.Reading {
	s.Helper()
	reading, err := s.collector.Collect(s.Context(), s.cluster, known)
	s.Must(err)
	return reading
}

func (s *scene) firstPosition() lag.Position {
	s.Helper()
	return s.collect(collect.Known{}).Groups[0].Positions[0]
}

func TestAReadingCarriesWholeCommits(t *testing.T) {
	s := newScene(t, embedded)
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: orders, At: 7, LeaderEpoch: 3, Metadata: "checkpoint 12"})
	s.Must(s.Admin.CommitAllOffsets(t.Context(), "billing", offsets))
	positions := s.collect(collect.Known{}).Groups[0].Positions
	want := cluster.Commit{Partition: cluster.Partition{Topic: orders}, Offset: 7, LeaderEpoch: 3, Metadata: "checkpoint 12"}
	if got := positions[0].Commit(); *got != want || positions[1].Commit() != nil {
		t.Errorf("got %+v and %+v", got, positions[1].Commit())
	}
}

func TestAReadingSaysWhatBecameOfKnownTopics(t *testing.T) {
	s := newScene(t, embedded)
	topics := []string{"again", "gone", "kept"}
	for _, topic := range topics {
		s.CreateTopic(topic)
		s.CommitTo("billing", topic, 0)
	}
	before := s.collect(collect.Known{}).Groups[0].Positions
	_, err := s.Admin.DeleteTopics(t.Context(), "again", "gone")
	s.Must(err)
	s.CreateTopic("again")
	after := s.collect(collect.Known{Topics: topics})
	for _, p := range before {
		if got := after.Deleted(p.Log); got != (p.Log.Topic != "kept") {
			t.Errorf("%s: deleted is %t", p.Log.Topic, got)
		}
	}
}

func TestTheFirstRoundKnowsTheCapacityOfALog(t *testing.T) {
	s := newScene(t, embedded)
	s.CreateTopic("small", "retention.bytes", "110000") // about 1,000 records
	s.ProduceTo("small", 0, 860)
	s.CommitTo("billing", "small", 0)
	if got := s.firstPosition().Log.Capacity; got < 950 || got > 1050 {
		t.Errorf("it holds %.0f offsets", got)
	}
}

func TestEachObstacleHasItsType(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*scene)
		want  lag.Obstacle
		dated bool
	}{
		"none":      {func(*scene) {}, lag.NoObstacle, true},
		"no budget": {func(s *scene) { s.collector.Budget = 0 }, lag.OverBudget, true},
		"refused":   {failFetches(kerr.TopicAuthorizationFailed), lag.ReadRefused, true},
		"failed":    {failFetches(kerr.CorruptMessage), lag.ReadFailed, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, fake)
			s.Produce(0, 10)
			s.Commit("billing", 4)
			c.stage(s)
			p := s.firstPosition()
			if b := p.Backlog; b.Obstacle != c.want || b.Oldest.IsZero() == c.dated || p.Unreadable() == c.dated || b.OldestExact != (b.Err == nil) {
				t.Errorf("got %+v", b)
			}
		})
	}
}

func failFetches(err *kerr.Error) func(*scene) {
	return func(s *scene) { s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: err, Count: -1}) }
}

func TestALaterRoundReadsOnlyWhatIsNew(t *testing.T) {
	s := newScene(t, fake)
	s.Produce(0, 10)
	s.Commit("billing", 4)
	first := s.firstPosition().Backlog
	s.Produce(0, 5)
	fetchedFrom := make(chan int64, 100)
	s.Fake.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fetchedFrom <- req.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset
		return nil, nil, false
	})
	second := s.firstPosition().Backlog
	if from := <-fetchedFrom; from != 10 || first.Count != 6 || second.Count != 11 || !second.CountExact || second.Oldest != first.Oldest {
		t.Errorf("fetched from %d; %+v became %+v", from, first, second)
	}
}

func TestRefreshLeavesOutAGroupThatCanNoLongerBeRead(t *testing.T) {
	s := newScene(t, fake)
	s.Produce(0, 10)
	for _, group := range []string{"idle", "moving", "secret"} {
		s.Commit(group, 4)
	}
	before := s.collect(collect.Known{})
	s.Commit("moving", 6)
	s.Fake.Fault(kfake.Fault{Group: "secret", Err: kerr.GroupAuthorizationFailed, Count: -1})
	again := s.collector.Refresh(t.Context(), s.cluster, before, []string{"moving", "secret"})
	if len(again.Groups) != 1 || again.Groups[0].Positions[0].Committed != 6 ||
		!slices.ContainsFunc(again.Notes, func(note string) bool { return strings.HasPrefix(note, "1 late group could not") }) {
		t.Errorf("got %+v", again)
	}
}

func TestAGroupThatExpiresBetweenTwoReadsIsAbsent(t *testing.T) {
	s := newScene(t, fake)
	s.Commit("billing", 0)
	s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeGroups}, Err: kerr.GroupIDNotFound, Count: -1})
	reads := 0
	s.Fake.ControlKey(kmsg.OffsetFetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		reads++
		resp := req.ResponseKind().(*kmsg.OffsetFetchResponse)
		resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: "billing"}}
		return resp, nil, reads > 1
	})
	if got := s.collect(collect.Known{}); len(got.Groups) > 0 || !slices.Equal(got.Absent, []string{"billing"}) {
		t.Errorf("got the groups %+v, and %q absent", got.Groups, got.Absent)
	}
}
