package change

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/internal/timeline/timelinetest"
	"example.com/tidemark/test/harness"
)

// instant returns a time that is later than all commits so far, and earlier than all to come.
func instant() string {
	now := time.Now()
	for time.Now().UnixMilli() == now.UnixMilli() {
		time.Sleep(200 * time.Microsecond)
	}
	return timeline.Stamp(now.Truncate(time.Millisecond))
}

func (s *scene) events() []present.Event {
	s.t.Helper()
	var out struct{ Events []present.Event }
	s.group(0, "events", "-o", "json").Decode(s.t, &out)
	return out.Events
}

// latest expects the group's newest event to be of a kind, with these ranges.
func (s *scene) latest(kind timeline.Kind, ranges ...string) present.Event {
	s.t.Helper()
	events := s.events()
	if len(events) == 0 {
		s.t.Fatalf("want a %s, and there is no event", kind)
	}
	var got []string
	for _, r := range events[0].Partitions {
		got = append(got, fmt.Sprintf("%d: %d to %d, %s", r.Partition, r.From, r.To, r.InLog()))
	}
	if events[0].Kind != kind || !slices.Equal(got, ranges) {
		s.t.Fatalf("want a %s of %q; got %q of %+v", kind, ranges, got, events[0].Event)
	}
	return events[0]
}

func (s *scene) takeBack(e present.Event) {
	s.t.Helper()
	s.shell().WithArgs(strings.Replace(*e.TakeBack, "group reset", "group reset --execute", 1)).Output(s.t)
}

func (s *scene) resetWithKafkasTool() {
	s.cluster.Tool(s.t, "consumer-groups", "--reset-offsets", "--group", s.name, "--all-topics", "--to-latest", "--execute").Output(s.t)
}

// expire commits on partition 0 as an old client that asks for a second's retention, and waits.
func (s *scene) expire(offset int64) {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.RetentionTimeMillis = s.name, 1000
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: s.name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}}}
	resp, err := req.RequestWith(s.t.Context(), s.cluster.Client(s.t, kgo.MaxVersions(kversion.V2_0_0())))
	s.Must(err)
	s.Must(kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
	harness.EventuallyEqual(s.t, "the group to expire", true, func() bool { return s.State(s.name) == nil })
}

func TestAsOfGoesToWhereALaggingGroupStood(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.Fill(s.name, 2, 600, nine.AddDate(0, 0, -1))
		s.Commit(s.name, s.name, 2, at(100))
		then := instant()
		s.Must(s.Client.ProduceSync(t.Context(), &kgo.Record{Topic: s.name, Partition: 2}).FirstErr())
		s.Commit(s.name, s.name, 2, at(601))
		s.Commit(s.name, s.name, 0, at(9))
		s.Commit(s.name, s.name, 1, at(7))
		now := s.State(s.name)

		if byTime := report(t, s.group(0, "reset", "--topic", s.p2, "--to-datetime", then, "-o", "json")); *byTime.Partitions[0].NewOffset != 600 {
			t.Errorf("--to-datetime plans %d", *byTime.Partitions[0].NewOffset)
		}
		says(t, s.group(0, "reset", "--all-topics", "--as-of", then), "reset as of "+then+", from __consumer_offsets", "replays 501", "s before",
			"had no commit on "+s.p1+" then", "--as-of "+then+" --execute")
		s.expect(now)
		done := report(t, s.group(0, "reset", "--all-topics", "--as-of", then, "--execute", "-o", "json"))
		if p := done.Partitions[1]; done.AsOf.Source != cluster.OffsetsTopic || !*p.Certain || p.CommittedAt.After(done.AsOf.Time) {
			t.Errorf("the plan is %+v, with %+v", done.AsOf, p)
		}
		s.expect(commits{s.p0: tagged, s.p1: at(7), s.p2: at(100)})
		if e := s.latest(timeline.Rewind, "0: 9 to 4, -", "2: 601 to 100, -"); e.ChangeID == nil || *e.ChangeID != *done.ID {
			t.Errorf("the rewind is not traced to change %d: %s", *done.ID, e.Summary)
		}
		s.group(0, "undo", "--execute")
		s.expect(now)

		s.cli.OK(t, "group", "restore", harness.WriteFile(t, "then.json", s.group(0, "backup", "--as-of", then).Stdout), "--execute")
		s.expect(commits{s.p0: tagged, s.p1: at(7), s.p2: at(100)})
	})
}

func TestAResetByKafkasToolIsTakenBack(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.Fill(s.name, 2, 621, nine)
		s.Commit(s.name, s.name, 2, at(20))
		s.join(s.name, nil).Close()
		before := s.State(s.name)
		s.resetWithKafkasTool()
		says(t, s.group(1, "undo"), "nothing to undo", "tidemark group events "+s.name, "--as-of TIME")
		jump := s.latest(timeline.Jump, "0: 4 to 10, all", "2: 20 to 621, all")
		if saysText(t, jump.Summary, "went forward by 607 offsets"); jump.ChangeID != nil {
			t.Errorf("it is traced to change %d", *jump.ChangeID)
		}
		s.takeBack(jump)
		s.expect(before)

		s.resetWithKafkasTool()
		s.deleteRecordsBelow(0, 10)
		s.deleteRecordsBelow(2, 500)
		s.takeBack(s.latest(timeline.Jump, "0: 4 to 10, none", "2: 20 to 621, 500 to 621"))
		s.expect(commits{s.p0: {Offset: 10, LeaderEpoch: -1, Metadata: tagged.Metadata}, s.p2: at(500)})
	})
}

func TestExpiredOffsetsComeBack(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.Fill(s.name, 0, 990, nine)
		s.expire(200)
		expired := s.latest(timeline.Expired, "0: 200 to 1000, all")
		saysText(t, expired.Summary, "expired, with a backlog of 800 offsets")
		says(t, s.group(1, "reset", "--all-topics", "--as-of", "now"), "last had them at "+timeline.Stamp(*expired.AsOf))
		s.takeBack(expired)
		s.expect(commits{s.p0: at(200)})
		s.group(0, "undo", "--execute")
		s.expect(nil)
	})
}

func TestADeletedGroupComesBackWhateverItsName(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		topic, kept := s.name, cluster.Commit{Offset: 4, LeaderEpoch: -1, Metadata: tagged.Metadata}
		for _, odd := range []string{"-it's $HOME *", "größe\t😀\n"} {
			s.name = odd + topic
			s.Commit(s.name, topic, 0, kept)
			instant()
			_, err := s.Admin.DeleteGroup(t.Context(), s.name)
			s.Must(err)
			var out struct{ Events []present.Event }
			s.cli.OK(t, "group", "events", "-o", "json").Decode(t, &out)
			i := slices.IndexFunc(out.Events, func(e present.Event) bool { return e.Group == s.name })
			if i < 0 || out.Events[i].Kind != timeline.Deleted {
				t.Fatalf("the deletion of %q is not among the events", s.name)
			}
			s.takeBack(out.Events[i])
			s.expect(commits{s.p0: kept})
		}
	})
}

func TestAsOfRefusesATopicThatWasCreatedAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		withID := instant()
		s.expire(4) // An old client's commit has no topic id.
		withoutID := timeline.Stamp(*s.events()[0].AsOf)
		s.Commit(s.name, s.name, 0, tagged)
		s.deleteTopic()
		says(t, s.group(1, "reset", "--all-topics", "--as-of", withID), "does not exist")
		if e := s.latest(timeline.Deleted, "0: 4 to 4, -"); e.TakeBack != nil {
			t.Errorf("a topic's deletion comes with %s", *e.TakeBack)
		}
		s.cluster.CreateTopic(t, s.name, 3)
		s.Client.PurgeTopicsFromClient(s.name)
		s.Fill(s.name, 0, 10, time.Now())
		s.Commit(s.name, s.name, 0, at(1))
		for _, then := range []string{withID, withoutID} {
			says(t, s.group(1, "reset", "--all-topics", "--as-of", then, "--force", "--execute"), "deleted and created again")
			says(t, s.group(1, "backup", "--as-of", then), "deleted and created again")
		}
		refusal := s.group(1, "reset", "--all-topics", "--as-of", withID).Stderr
		s.group(0, "reset", "--all-topics", "--as-of", earliestTime.FindStringSubmatch(refusal)[1])
		s.expect(commits{s.p0: at(1)})
	})
}

var earliestTime = regexp.MustCompile(`earliest time that .* is (\S+Z)`)

func TestAsOfFollowsTransactions(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		// Kafka's second version of transactions would need the client's own producer.
		client := s.cluster.Client(t, kgo.MaxVersions(kversion.V3_7_0()))
		var times []string
		var want []int64
		note := func(offset int64) {
			// Markers are written after the answer.
			harness.EventuallyEqual(t, "the commit to show", offset, func() int64 { return s.State(s.name)[s.p0].Offset })
			times, want = append(times, instant()), append(want, offset)
		}
		begin := func(offset int64) *timelinetest.Transaction {
			x := timelinetest.Begin(t, client, fmt.Sprint(s.name, offset))
			s.Must(x.Commit(s.name, cluster.Commit{Partition: cluster.Partition{Topic: s.name}, Offset: offset}))
			return x
		}
		x := begin(5)
		note(4)
		s.Must(x.End(true))
		note(5)
		s.Must(begin(6).End(false))
		note(5)
		x = begin(7)
		s.Commit(s.name, s.name, 0, at(8))
		s.Must(x.End(true))
		note(8)
		x = begin(9)
		s.Commit(s.name, s.name, 0, at(10))
		note(10)
		var got []int64
		for _, then := range times {
			var file struct {
				Groups []struct{ Offsets []struct{ Offset int64 } }
			}
			s.group(0, "backup", "--as-of", then).Decode(t, &file)
			got = append(got, file.Groups[0].Offsets[0].Offset)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		s.Must(x.End(false))
	})
}

// historyJobs sets up the runbook's sections on history.
var historyJobs = map[string]func(*scene) []commits{
	"After": func(s *scene) []commits {
		s.asOf = instant()
		s.Commit(s.name, s.name, 0, at(9))
		return []commits{s.first}
	},
	"Someone": func(s *scene) []commits {
		s.resetWithKafkasTool()
		return []commits{s.first}
	},
	"The": func(s *scene) []commits {
		s.expire(3)
		return []commits{{s.p0: at(3)}}
	},
}

var asOfFlag = regexp.MustCompile(`--as-of ("[^"]+"|\S+)`)

// withTime puts the scene's time into a command of the runbook.
func (s *scene) withTime(command string) string {
	return asOfFlag.ReplaceAllString(command, "--as-of "+s.asOf)
}

// noteTime takes the time from a command that was suggested.
func (s *scene) noteTime(output string) {
	if m := asOfFlag.FindStringSubmatch(output); m != nil {
		s.asOf = m[1]
	}
}
