package monitor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/tidemark/test/harness"
)

type event struct {
	Group, Kind, Summary string
	Partitions           []struct {
		Partition int32
		From, To  int64
	}
	Left []struct {
		ClientID string `json:"client_id"`
	}
}

// String reads as "kind partition:from-to".
func (e event) String() string {
	s := e.Kind
	for _, p := range e.Partitions {
		s += fmt.Sprintf(" %d:%d-%d", p.Partition, p.From, p.To)
	}
	return s
}

type notice struct{ Status, Alert, Group, Reason string }

// stage is a monitor of the groups whose names start with a test's, and the receiver of its alerts.
type stage struct {
	*monitor
	t    *testing.T
	c    *harness.Cluster
	name string

	mu      sync.Mutex
	notices []notice
}

// newStage takes further lines of tidemark.yaml, in which NAME stands for the test's name.
func newStage(t *testing.T, c *harness.Cluster, config string, flags ...string) *stage {
	s := &stage{t: t, c: c, name: harness.Name(t)}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var payload struct{ Alerts []notice }
		if body, err := io.ReadAll(r.Body); err == nil && json.Unmarshal(body, &payload) == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.notices = append(s.notices, payload.Alerts...)
		}
	}))
	t.Cleanup(receiver.Close)
	path := filepath.Join(t.TempDir(), "tidemark.yaml")
	config = fmt.Sprintf("alerts: [{type: webhook, url: %q, hold: 0s, blind: false}]\n%s", receiver.URL, strings.ReplaceAll(config, "NAME", s.name))
	must(t, os.WriteFile(path, []byte(config), 0o600))
	s.monitor = startMonitor(t, c, append(flags, "--config", path, "--include-groups", s.name+"*")...)
	s.AwaitOutput(t, "Dashboard on")
	return s
}

// events returns the notable events of a group, or of all if it is "", oldest first.
func (s *stage) events(group string, kinds ...string) []event {
	if kinds == nil {
		kinds = []string{"rewind", "jump", "lost", "maybe_lost", "skipped", "maybe_skipped", "expired", "deleted"}
	}
	query := url.Values{"kind": kinds, "limit": {"1000"}}
	if group != "" {
		query.Set("name", group)
	}
	body, err := get("http://" + s.addr + "/api/v1/events?" + query.Encode())
	must(s.t, err)
	var page struct{ Events []event }
	must(s.t, json.Unmarshal([]byte(body), &page))
	slices.Reverse(page.Events)
	return page.Events
}

// samples waits for some samples that begin after the call.
func (s *stage) samples(n int) {
	s.t.Helper()
	for range n {
		began := time.Now()
		s.Await(s.t, "a new sample", func() error {
			var report struct {
				ReadAt time.Time `json:"read_at"`
			}
			body, err := get("http://" + s.addr + "/api/v1/group")
			if err == nil && (json.Unmarshal([]byte(body), &report) != nil || !report.ReadAt.After(began)) {
				err = fmt.Errorf("got %s", body)
			}
			return err
		})
	}
}

func (s *stage) expect(group, want string) {
	s.t.Helper()
	if s.samples(1); fmt.Sprint(s.events(group)) != want {
		s.t.Fatalf("the events of %s are %v, want %s", group, s.events(group), want)
	}
}

func (s *stage) sent(status, alert string) []notice {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.notices), func(n notice) bool { return n.Status != status || n.Alert != alert })
}

func (s *stage) awaitAlert(status, alert string) string {
	s.t.Helper()
	s.Await(s.t, status+" "+alert, func() error {
		if len(s.sent(status, alert)) == 0 {
			return fmt.Errorf("the events are %v", s.events(""))
		}
		return nil
	})
	return s.sent(status, alert)[0].Reason
}

func (s *stage) expectNoAlert(alerts ...string) {
	s.t.Helper()
	s.samples(2)
	for _, alert := range alerts {
		if got := s.sent("firing", alert); len(got) > 0 {
			s.t.Errorf("false alarm: %+v", got)
		}
	}
}

// runCommandIn applies the command that a text gives between backquotes.
func (s *stage) runCommandIn(text string) {
	s.t.Helper()
	command := regexp.MustCompile("`tidemark (.*--as-of.*)`").FindStringSubmatch(text)
	if command == nil {
		s.t.Fatalf("no command in %q", text)
	}
	s.c.Tidemark(s.t, append(strings.Fields(command[1]), "--execute")...).Output(s.t)
}

func (s *stage) committed(group, topic string) int64 {
	commits, err := s.c.Admin(s.t).FetchOffsets(harness.Context(s.t), group)
	must(s.t, err)
	if commit, found := commits.Lookup(topic, 0); found {
		return commit.At
	}
	return -1
}

func trim(t *testing.T, admin *kadm.Client, topic string, before int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	deleted, err := admin.DeleteRecords(context.WithoutCancel(t.Context()), offsets)
	if err == nil {
		err = deleted.Error()
	}
	if err != nil {
		t.Error(err)
	}
}

func (s *stage) member(group string, options ...kgo.Opt) *kgo.Client {
	return s.c.Client(s.t, append([]kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(s.name), kgo.DisableAutoCommit(), kgo.FetchMaxWait(100 * time.Millisecond),
	}, options...)...)
}

// read has a member read some records and commit them.
func (s *stage) read(member *kgo.Client, n int) {
	s.t.Helper()
	for ctx := harness.Context(s.t); n > 0; {
		fetches := member.PollRecords(ctx, n)
		must(s.t, fetches.Err())
		must(s.t, member.CommitRecords(ctx, fetches.Records()...))
		n -= fetches.NumRecords()
	}
}

func policy(name string) kgo.Opt {
	return kgo.ConsumeResetOffset(map[string]kgo.Offset{"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd()}[name])
}

// readFirst writes records one at a time until the member gets one, as a consumer that starts at the
// end gets none of those before, and commits it.
func (s *stage) readFirst(member *kgo.Client, partition int32) {
	harness.Eventually(s.t, "a first record", func() error {
		produce(s.t, s.c, s.name, partition, 1, 10, time.Now())
		ctx, cancel := context.WithTimeout(s.t.Context(), 300*time.Millisecond)
		defer cancel()
		if records := member.PollFetches(ctx).Records(); len(records) > 0 {
			return member.CommitRecords(s.t.Context(), records...)
		}
		return ctx.Err()
	})
}

func onBoth(t *testing.T, config string, records int, scenario func(s *stage), flags ...string) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
		c.CreateTopic(t, harness.Name(t), 1)
		produce(t, c, harness.Name(t), 0, records, 10, time.Now().Add(-time.Hour))
		scenario(newStage(t, c, config, flags...))
	})
}

func TestKafkasToolResetsAStoppedGroupToTheEnd(t *testing.T) {
	onBoth(t, "", 1000, func(s *stage) {
		member := s.member(s.name)
		s.read(member, 393)
		member.Close()
		s.awaitAlert("firing", "group")
		s.samples(2)
		s.c.Tool(s.t, "consumer-groups", "--reset-offsets", "--group", s.name, "--all-topics", "--to-latest", "--execute").Output(s.t)
		s.expect(s.name, "[jump 0:393-1000]")
		if ending := s.awaitAlert("resolved", "group"); strings.Contains(ending, "now ok") || !strings.Contains(ending, "607") {
			s.t.Errorf("the alert ends with %q", ending)
		}
		s.awaitSeries(s.t, fmt.Sprintf("tidemark_group_skipped_offsets_total{group=%q} 607", s.name))
		s.runCommandIn(s.awaitAlert("firing", "records_skipped"))
		if ending := s.awaitAlert("resolved", "records_skipped"); s.committed(s.name, s.name) != 393 || !strings.Contains(ending, "put back") {
			s.t.Errorf("it stands at %d: %s", s.committed(s.name, s.name), ending)
		}
	}, "--window", "0")
}

func TestAGroupBelowTheLogStartIsRestartedWithLatest(t *testing.T) {
	onBoth(t, "groups: [{match: [NAME-known], auto_offset_reset: latest}]", 1000, func(s *stage) {
		kinds := map[string]string{s.name: "maybe_skipped", s.name + "-known": "skipped"}
		for group := range kinds {
			commit(s.t, s.c, group, s.name, 100)
		}
		s.samples(1)
		trim(s.t, s.c.Admin(s.t), s.name, 200)
		members := map[string]*kgo.Client{}
		for group := range kinds {
			s.expect(group, "[lost 0:100-200]")
		}
		s.expectNoAlert("records_skipped") // data_lost has told of it
		for group := range kinds {
			members[group] = s.member(group, policy("latest"))
			s.awaitSeries(s.t, fmt.Sprintf("tidemark_group_members{group=%q} 1", group))
			awaitText(s.t, s.Process, "http://"+s.addr+"/api/v1/group?name="+group, `"state":"Stable"`)
		}
		for group, kind := range kinds {
			s.readFirst(members[group], 0)
			s.expect(group, "[lost 0:100-200 "+kind+" 0:200-1000]")
		}
		s.awaitAlert("firing", "records_skipped")
	})
}

func TestAPartitionGetsRecordsBeforeAConsumerOwnsIt(t *testing.T) {
	config := "groups: [{match: [NAME-latest], auto_offset_reset: latest}, {match: [NAME-earliest], auto_offset_reset: earliest}]"
	onBoth(t, config, 10, func(s *stage) {
		wants := map[string]string{s.name: "[maybe_skipped 1:0-100]", s.name + "-latest": "[skipped 1:0-100]", s.name + "-earliest": "[]"}
		for group := range wants {
			commit(s.t, s.c, group, s.name, 10)
		}
		s.samples(1)
		_, err := s.c.Admin(s.t).UpdatePartitions(harness.Context(s.t), 2, s.name)
		must(s.t, err)
		s.c.AwaitTopic(s.t, s.name, 2)
		produce(s.t, s.c, s.name, 1, 100, 10, time.Now())
		members := map[string]*kgo.Client{}
		for group := range wants {
			members[group] = s.member(group, policy(map[bool]string{true: "earliest", false: "latest"}[strings.HasSuffix(group, "-earliest")]))
			awaitText(s.t, s.Process, "http://"+s.addr+"/api/v1/group?name="+group, `"partitions":[0,1]`)
		}
		for group, want := range wants {
			s.readFirst(members[group], 1)
			s.expect(group, want)
		}
	})
}

func TestAMemberLeavesWithRecordsUncommitted(t *testing.T) {
	onBoth(t, "", 150, func(s *stage) {
		member := s.member(s.name, kgo.ClientID("billing-1"))
		s.read(member, 100)
		s.samples(1)
		must(s.t, member.PollFetches(harness.Context(s.t)).Err())
		member.Close()
		s.samples(1)
		all := s.events(s.name, "rebalance")
		if e := all[len(all)-1]; e.String() != "rebalance 0:100-150" || e.Left[0].ClientID != "billing-1" || !strings.Contains(e.Summary, "At most 50 records") {
			s.t.Errorf("got %s: %s", e, e.Summary)
		}
	})
}

func TestAConsumerJoinsReadsAndLeavesBetweenTwoSamples(t *testing.T) {
	onBoth(t, "", 160, func(s *stage) {
		commit(s.t, s.c, s.name, s.name, 100)
		for range 3 { // the last one reads to the very end
			s.samples(1)
			s.Signal(s.t, syscall.SIGSTOP)
			member := s.member(s.name)
			s.read(member, 20)
			member.Close()
			s.Signal(s.t, syscall.SIGCONT)
		}
		s.expectNoAlert("records_skipped")
		for _, e := range s.events(s.name) {
			if e.Kind != "jump" || !strings.Contains(e.Summary, "may have read them") {
				s.t.Errorf("got %s: %s", e, e.Summary)
			}
		}
	})
}

func TestATopicIsCreatedAgainBetweenTwoSamples(t *testing.T) {
	onBoth(t, "", 100, func(s *stage) {
		commit(s.t, s.c, s.name, s.name, 80)
		commit(s.t, s.c, s.name+"-returns", s.name, 80)
		s.samples(1)
		s.Signal(s.t, syscall.SIGSTOP)
		_, err := s.c.Admin(s.t).DeleteTopic(harness.Context(s.t), s.name)
		must(s.t, err)
		harness.EventuallyEqual(s.t, "the commits to go", -1, func() int64 { return s.committed(s.name+"-returns", s.name) })
		s.c.CreateTopic(s.t, s.name, 1)
		commit(s.t, s.c, s.name+"-returns", s.name, 0)
		s.Signal(s.t, syscall.SIGCONT)
		for _, group := range []string{s.name, s.name + "-returns"} {
			// The broker may also have removed the group that was left with no commits.
			s.samples(2)
			got := slices.DeleteFunc(s.events(group), func(e event) bool { return e.Summary == "The group no longer exists." })
			if fmt.Sprint(got) != "[deleted 0:80-80]" || !strings.HasPrefix(got[0].Summary, "Topic ") {
				s.t.Errorf("the events of %s are %v", group, got)
			}
		}
		s.expectNoAlert("records_skipped", "offsets_expired")
	})
}

func TestAGroupSeenForSecondsIsDeleted(t *testing.T) {
	onBoth(t, "", 100, func(s *stage) {
		commit(s.t, s.c, s.name, s.name, 10)
		s.samples(1)
		commit(s.t, s.c, s.name, s.name, 5) // its expiry is not read again for a minute
		s.samples(1)
		_, err := s.c.Admin(s.t).DeleteGroup(harness.Context(s.t), s.name)
		must(s.t, err)
		s.expect(s.name, "[rewind 0:10-5 deleted 0:5-100]")
		s.expectNoAlert("offsets_expired")
	})
}

// A commit in version 2 of the request names its own retention, so nobody waits for the broker's.
func TestOffsetsExpireWithABacklogAndAreRestored(t *testing.T) {
	onBoth(t, "", 1000, func(s *stage) {
		s.samples(1)
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(int16(kmsg.OffsetCommit), 2)
		req := kmsg.NewPtrOffsetCommitRequest()
		req.Group, req.RetentionTimeMillis = s.name, 8000
		req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: s.name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 200}}}}
		_, err := req.RequestWith(harness.Context(s.t), s.c.Client(s.t, kgo.MaxVersions(versions)))
		must(s.t, err)
		reason := s.awaitAlert("firing", "offsets_expired")
		s.expect(s.name, "[expired 0:200-1000]")
		if s.runCommandIn(reason); s.committed(s.name, s.name) != 200 || !strings.Contains(reason, "800 offsets") {
			s.t.Errorf("it stands at %d, after %q", s.committed(s.name, s.name), reason)
		}
	})
}
