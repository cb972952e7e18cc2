// Package migrate moves groups between two Apache Kafkas that MirrorMaker 2 joins.
package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	partitions = 3
	topic      = "orders"
	copied     = "old." + topic
)

// The settings make a small mirror start quickly, and notice new groups soon.
const mirrorSettings = `clusters=old,new
old.bootstrap.servers=%s
new.bootstrap.servers=%s
old->new.enabled=true
old->new.topics=orders
emit.heartbeats.enabled=false
new->old.emit.heartbeats.enabled=false
sync.topic.acls.enabled=false
sync.topic.configs.enabled=false
emit.checkpoints.interval.seconds=1
refresh.groups.interval.seconds=1
replication.factor=1
checkpoints.topic.replication.factor=1
heartbeats.topic.replication.factor=1
offset-syncs.topic.replication.factor=1
offset.storage.replication.factor=1
offset.storage.partitions=1
status.storage.replication.factor=1
status.storage.partitions=1
config.storage.replication.factor=1
scheduled.rebalance.max.delay.ms=0
plugin.discovery=service_load
`

type scene struct {
	*testing.T
	old, new *harness.Cluster
	producer *kgo.Client
	env      []string
	end      int64 // of each source partition. A record's value is its number there.
}

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) produce(n int64) {
	var records []*kgo.Record
	for ; n > 0; n, s.end = n-1, s.end+1 {
		for p := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: strconv.AppendInt(nil, s.end, 10)})
		}
	}
	s.check(s.producer.ProduceSync(s.Context(), records...).FirstErr())
}

func (s *scene) commit(group string, offset int64) {
	var offsets kadm.Offsets
	for p := range int32(partitions) {
		offsets.AddOffset(topic, p, offset, 0)
	}
	s.check(s.old.Admin(s).CommitAllOffsets(s.Context(), group, offsets))
}

// targetEnd is the length of the copy's shortest partition.
func (s *scene) targetEnd(admin *kadm.Client) int64 {
	ends, _ := admin.ListEndOffsets(s.Context(), copied) // The mirror may not have created it yet.
	least := ends[copied][0].Offset
	for p := range int32(partitions) {
		least = min(least, ends[copied][p].Offset)
	}
	return least
}

// loadUntil keeps producing until the copy has grown to a length.
func (s *scene) loadUntil(mirror *harness.Process, length int64) {
	admin := s.new.Admin(s)
	mirror.Await(s, "the mirror to copy", func() error {
		if s.produce(20); s.targetEnd(admin) < length {
			return errors.New("it has not")
		}
		return nil
	})
}

func (s *scene) plan(args ...string) (reports []change.Report, err error) {
	result := harness.Tidemark(s, "group", "migrate", "--to-cluster", "new", "--topic-prefix", "old.", "-o", "json").WithArgs(args...).WithEnv(s.env...).Run(s)
	if result.ExitCode != 0 {
		return nil, errors.New(result.String())
	}
	var out struct{ Changes []change.Report }
	err = json.Unmarshal([]byte(result.Stdout), &out)
	return out.Changes, err
}

// consume reads the copy until each partition's last number has come, and returns what came of each.
func (s *scene) consume(options ...kgo.Opt) (got [partitions][]int64) {
	client := s.new.Client(s, append(options, kgo.FetchMaxWait(100*time.Millisecond))...)
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.Context(), harness.Patience)
	defer cancel()
	for done := 0; done < partitions; {
		fetches := client.PollFetches(ctx)
		s.check(fetches.Err())
		for _, r := range fetches.Records() {
			n, err := strconv.ParseInt(string(r.Value), 10, 64)
			s.check(err)
			if got[r.Partition] = append(got[r.Partition], n); n == s.end-1 {
				done++
			}
		}
	}
	return got
}

// repeats fails the test if a record from the commit on is missing, and counts those that came but were not owed.
func (s *scene) repeats(who string, got [partitions][]int64, commit int64) (repeats int64) {
	for p, numbers := range got {
		seen := map[int64]bool{}
		for _, n := range numbers {
			seen[n] = true
		}
		for n := commit; n < s.end; n++ {
			if !seen[n] {
				s.Fatalf("%s missed record %d of partition %d", who, n, p)
			}
		}
		repeats += int64(len(numbers)) - (s.end - commit)
	}
	return repeats
}

// migrateGroups moves a group at each lag, and returns the records that its consumer then gets twice.
func (s *scene) migrateGroups(prefix string, mirror *harness.Process, lags ...int64) (ours []int64) {
	commits := map[string]int64{}
	for _, lag := range lags {
		name := fmt.Sprintf("%s-%05d", prefix, lag)
		commits[name] = s.end - lag
		s.commit(name, commits[name])
	}
	reports, err := s.plan("--cluster", "old", "--match", prefix+"-*", "--wait", "--timeout", harness.Patience.String(), "--execute")
	s.check(err)
	var checkpointed []change.Report
	mirror.Await(s, "MirrorMaker's checkpoints", func() error {
		if checkpointed, err = s.plan("--from-checkpoints", "--match", prefix+"-*"); err == nil && len(checkpointed[0].Partitions) < partitions {
			return errors.New("some are missing")
		}
		return err
	})
	s.produce(1) // so that a group which has caught up has something to wait for
	whole := s.consume(kgo.ConsumeTopics(copied))
	for i, r := range reports {
		var planned int64
		for _, p := range r.Partitions {
			if p.Repeated == nil {
				s.Fatalf("%s: the repeats on %s were not all counted", r.Group, p.Name())
			}
			planned += *p.Repeated
		}
		got := s.consume(kgo.ConsumeTopics(copied), kgo.ConsumerGroup(r.Group), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
		ours = append(ours, s.repeats(r.Group, got, commits[r.Group]))
		theirs := "no checkpoint"
		for _, c := range checkpointed {
			if c.Group == r.Group && len(c.Partitions) == partitions {
				for _, p := range c.Partitions {
					got[p.Partition] = whole[p.Partition][*p.NewOffset:]
				}
				theirs = fmt.Sprint(s.repeats("its checkpoint", got, commits[r.Group]))
			}
		}
		s.Logf("%s, lag %d of %d: %d repeats (%d in the plan); by MirrorMaker's checkpoint %s", prefix, lags[i], s.end-1, ours[i], planned, theirs)
		if planned != ours[i] {
			s.Errorf("%s: the plan miscounted the repeats", r.Group)
		}
	}
	return ours
}

func TestGroupsFollowTheirTopicThroughMirrorMaker(t *testing.T) {
	s := &scene{T: t, old: harness.StartKafka(t), new: harness.StartKafka(t)}
	s.old.CreateTopic(t, topic, partitions)
	s.producer = s.old.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.env = []string{"TIDEMARK_STATE_DIR=" + t.TempDir(), "TIDEMARK_CONFIG=" + harness.WriteFile(t, "tidemark.yaml", fmt.Sprintf(
		"clusters:\n- {name: old, bootstrap_servers: %q, read_only: true}\n- {name: new, bootstrap_servers: %q}\n", s.old.Addr(), s.new.Addr()))}
	// Retention has taken the first records, so no offset is the same on both sides.
	s.produce(800)
	var trim kadm.Offsets
	for p := range int32(partitions) {
		trim.AddOffset(topic, p, 800, -1)
	}
	_, err := s.old.Admin(t).DeleteRecords(t.Context(), trim)
	s.check(err)

	command := harness.MirrorMaker(t, fmt.Sprintf(mirrorSettings, s.old.Addr(), s.new.Addr()))
	mirror := command.Start(t)
	s.loadUntil(mirror, 1)
	s.loadUntil(mirror, s.end+2000)
	for _, repeats := range s.migrateGroups("steady", mirror, 0, 10, 150, 1600) {
		if repeats != 0 {
			t.Errorf("with no restart, a group got %d records twice", repeats)
		}
	}

	s.loadUntil(mirror, s.end)
	mirror.Kill()
	killedAt := s.end
	s.produce(500)
	mirror = command.Start(t)
	s.loadUntil(mirror, s.targetEnd(s.new.Admin(t))+1)
	s.produce(2000)
	s.migrateGroups("restarted", mirror, 0, 10, 150, 1600, s.end-killedAt+300)
	s.runRunbook()
}

// runRunbook runs the commands of the runbook's job in a shell.
func (s *scene) runRunbook() {
	page, err := os.ReadFile(filepath.Join(harness.Root(s), "docs", "runbook.md"))
	s.check(err)
	_, section, _ := strings.Cut(string(page), "\n## Move to a new cluster")
	section, _, _ = strings.Cut(section, "\n## ")
	s.commit("billing", s.end-100)
	var commits []int
	for _, m := range regexp.MustCompile(`(?m)^ +tidemark (.*)$`).FindAllStringSubmatch(section, -1) {
		s.Log(harness.Tidemark(s, strings.Fields(m[1])...).WithEnv(s.env...).Output(s))
		if strings.Contains(m[1], "--execute") {
			offsets, _ := s.new.Admin(s).FetchOffsets(s.Context(), "billing") // After the undo there may be no such group.
			commits = append(commits, len(offsets[copied]))
		}
	}
	if fmt.Sprint(commits) != "[3 0]" {
		s.Errorf("after each change, the group had %v commits on the target", commits)
	}
}
