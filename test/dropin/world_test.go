package dropin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/test/harness"
)

const (
	longTopic = "a-topic-whose-name-is-longer-than-any-column"
	longGroup = "a-group-whose-name-is-longer-than-any-column"
)

// Record n of each partition is n minutes later than this.
var firstRecord = time.Date(2024, 3, 1, 9, 0, 0, 0, time.UTC)

var oddNames = []string{
	"a/b", "a%2Fb", "a#b", "..", "a b", `a,"b"`, "<b>x</b>", "=1+1", "größe", "bell\a\x1b[31m", "it's", `back\slash`,
	"-dash", "-./:;<=>?@[]^_`{|}~\x7f", "twenty-four-characters-x", "twenty-five-characters-xx",
	"\U0001F600", "\uFF21",
}

var (
	classic = []kgo.Opt{kgo.Balancers(kgo.RangeBalancer())}
	modern  = []kgo.Opt{kgo.Balancers(kgo.StickyBalancer()), kgo.ServerSideBalancer()}
)

// modernIfAny is the classic protocol on an older broker, which has no other.
func modernIfAny() []kgo.Opt {
	if *oldKafka != "" {
		return classic
	}
	return modern
}

// idleGroup has no members. A case may change or delete it.
type idleGroup struct {
	protocol []kgo.Opt // of the member that it once had; nil if it had none
	commits  []kadm.Offset
}

func at(topic string, partition int32, offset int64) kadm.Offset {
	return kadm.Offset{Topic: topic, Partition: partition, At: offset, LeaderEpoch: 0, Metadata: "kept by the application"}
}

func idleGroups() map[string]idleGroup {
	noEpoch := kadm.Offset{Topic: "orders", Partition: 2, At: 500, LeaderEpoch: -1}
	groups := map[string]idleGroup{
		"empty":      {classic, []kadm.Offset{at("orders", 0, 7), at("orders", 1, 2), at("orders", 2, 10), at("trimmed", 0, 1)}},
		"empty848":   {modernIfAny(), []kadm.Offset{at("orders", 0, 4), at("audit", 0, 3)}},
		"standalone": {nil, []kadm.Offset{at("orders", 0, 5), noEpoch, at("wide", 2, 0), at("wide", 10, 0)}},
		"bare":       {classic, nil},
		longGroup:    {nil, []kadm.Offset{at(longTopic, 0, 1), at("orders", 1, 6)}},
	}
	for i, name := range oddNames {
		groups[name] = idleGroup{nil, []kadm.Offset{at("orders", 0, int64(i%10))}}
	}
	return groups
}

// world is a cluster with every kind of group, which can be put back as it was.
type world struct {
	*harness.Cluster
	client *kgo.Client
	admin  *kadm.Client
	first  state
}

// state holds every group, with its commits.
type state map[string][]kadm.Offset

func newWorld(t *testing.T, c *harness.Cluster) *world {
	w := &world{Cluster: c, client: c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner())), admin: c.Admin(t)}
	w.addTopic(t, "orders", 3, 10)
	w.addTopic(t, "orders-eu", 1, 2)
	w.addTopic(t, "audit", 1, 5)
	w.addTopic(t, "trimmed", 1, 10)
	w.addTopic(t, "wide", 12, 0)
	w.addTopic(t, longTopic, 1, 3)
	trimmed, err := w.admin.DeleteRecords(t.Context(), kadm.OffsetsList{at("trimmed", 0, 4)}.Offsets())
	check(t, err)
	check(t, trimmed.Error())

	for name, g := range idleGroups() {
		w.create(t, name, g.protocol)
		w.commit(t, name, g.commits)
	}
	w.addLiveGroups(t)
	w.first = w.state(t)
	return w
}

func (w *world) addTopic(t *testing.T, topic string, partitions int32, each int) {
	w.CreateTopic(t, topic, partitions, "retention.ms=-1")
	var records []*kgo.Record
	for p := range partitions {
		for n := range each {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Timestamp: firstRecord.Add(time.Duration(n) * time.Minute)})
		}
	}
	check(t, w.client.ProduceSync(t.Context(), records...).FirstErr())
}

func (w *world) addLiveGroups(t *testing.T) {
	type members = [][]kgo.Opt
	modern := modernIfAny()
	static := func(protocol []kgo.Opt, id string) []kgo.Opt {
		return append(slices.Clone(protocol), kgo.InstanceID(id))
	}
	live := []struct {
		name    string
		topics  []string
		members members
	}{
		{"classic", []string{"orders", "orders-eu"}, members{classic, classic}},
		{"crowded", []string{"orders-eu"}, members{classic, classic}},
		{"static", []string{"orders"}, members{static(classic, "an-instance-with-a-long-id"), classic}},
		{"modern", []string{"orders", "wide"}, members{modern, modern}},
		{"static848", []string{"orders"}, members{static(modern, "one")}},
		{"mixed", []string{"orders"}, members{modern, classic}},
	}
	for _, g := range live {
		w.commit(t, g.name, []kadm.Offset{at("orders", 0, 3), at("orders", 2, 9), at("audit", 0, 1)})
		for i, protocol := range g.members {
			w.join(t, g.name, protocol, kgo.ConsumeTopics(g.topics...), kgo.ClientID(fmt.Sprintf("%s-client-%d", g.name, i)))
			w.await(t, g.name, "Stable", i+1)
		}
	}
	w.joinAndStall(t, "rebalancing", "consumer")
	w.joinAndStall(t, "workers", "connect")
	if *oldKafka != "" {
		return
	}
	w.Client(t, kgo.ShareGroup("shared"), kgo.ConsumeTopics("audit"))
	harness.Eventually(t, "the share group", func() error {
		if _, ok := w.state(t)["shared"]; !ok {
			return kerr.GroupIDNotFound
		}
		return nil
	})
}

func (w *world) join(t *testing.T, group string, protocol []kgo.Opt, more ...kgo.Opt) *kgo.Client {
	return w.Client(t, slices.Concat(protocol, more, []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(300 * time.Millisecond),
	})...)
}

// joinAndStall leaves a group waiting for its leader's assignment.
func (w *world) joinAndStall(t *testing.T, group, protocolType string) {
	req := kmsg.NewPtrJoinGroupRequest()
	req.Group, req.ProtocolType = group, protocolType
	req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = 1_800_000, 1_800_000
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}
	req.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}
	w.commit(t, group, []kadm.Offset{at("orders", 1, 8), at("audit", 0, 2)})
	for range 2 { // The first answer only hands out the member id.
		resp, err := req.RequestWith(t.Context(), w.client)
		check(t, err)
		req.MemberID = resp.MemberID
	}
	w.await(t, group, "CompletingRebalance", 1)
}

func (w *world) await(t *testing.T, group, state string, members int) {
	harness.EventuallyEqual(t, group, fmt.Sprint(state, members), func() string {
		if described, _ := w.admin.DescribeConsumerGroups(t.Context(), group); described[group].State != "" && described[group].Err == nil {
			return fmt.Sprint(described[group].State, len(described[group].Members))
		}
		described, _ := w.admin.DescribeGroups(t.Context(), group)
		return fmt.Sprint(described[group].State, len(described[group].Members))
	})
}

func (w *world) create(t *testing.T, group string, protocol []kgo.Opt) {
	if protocol != nil {
		member := w.join(t, group, protocol, kgo.ConsumeTopics("orders"))
		w.await(t, group, "Stable", 1)
		member.Close()
		w.await(t, group, "Empty", 0)
	}
}

func (w *world) commit(t *testing.T, group string, commits []kadm.Offset) {
	if len(commits) > 0 {
		check(t, w.admin.CommitAllOffsets(t.Context(), group, kadm.OffsetsList(commits).Offsets()))
	}
}

// forbid hides the group and the topic "secret", and lets the group "standalone"
// be described but not changed.
func (w *world) forbid(t *testing.T) {
	w.CreateTopic(t, "secret", 1)
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Deny("User:*").DenyHosts("*").Groups("secret").Topics("secret").Operations(kadm.OpAll),
		kadm.NewACLs().Allow("User:*").AllowHosts("*").Groups("standalone").Operations(kadm.OpDescribe),
	} {
		_, err := w.admin.CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral))
		check(t, err)
	}
	harness.Eventually(t, "the last ACL", func() error {
		err := w.admin.CommitAllOffsets(t.Context(), "standalone", kadm.OffsetsList(w.first["standalone"]).Offsets())
		if !errors.Is(err, kerr.GroupAuthorizationFailed) {
			return errors.New("the group can still be changed")
		}
		return nil
	})
	w.first = w.state(t)
}

func (w *world) state(t *testing.T) state {
	listed, err := w.admin.ListGroups(t.Context())
	check(t, err)
	s := state{}
	for name, fetched := range w.admin.FetchManyOffsets(t.Context(), listed.Groups()...) {
		if listed[name].ProtocolType != "share" {
			check(t, fetched.Err)
		}
		s[name] = nil
		for _, o := range fetched.Fetched.Sorted() {
			s[name] = append(s[name], kadm.Offset{Topic: o.Topic, Partition: o.Partition, At: o.At, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata})
		}
	}
	return s
}

// changed lists the groups that differ between two states.
func (s state) changed(other state) []string {
	all := maps.Clone(s)
	maps.Copy(all, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool {
		before, was := s[name]
		after, is := other[name]
		return was == is && slices.Equal(before, after)
	})
}

// restore makes each of the groups anew. Those with members are not ours to make.
func (w *world) restore(t *testing.T, groups []string) {
	for _, name := range groups {
		_, _ = w.admin.DeleteGroup(t.Context(), name) // It may be gone; the caller checks the state.
		if g, ok := idleGroups()[name]; ok {
			w.create(t, name, g.protocol)
			w.commit(t, name, g.commits)
		}
	}
}
