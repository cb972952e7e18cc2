package node_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

// Each fixture was left by a killed broker, so its WAL goes beyond its last checkpoint. Every release
// must open them all. format-1-groups was written by the first release's binary, through fillFixture.
var fixtures = []struct {
	name      string
	hasGroups bool
}{{"format-1", false}, {"format-1-groups", true}, {"format-2", true}}

// To add a fixture for a new format, run this test with TIDEMARK_WRITE_FIXTURE=DIR.
func TestFormatFixturesOpenWhole(t *testing.T) {
	if target := os.Getenv("TIDEMARK_WRITE_FIXTURE"); target != "" {
		writeFixture(t, target)
	}
	for _, fixture := range fixtures {
		t.Run(fixture.name, func(t *testing.T) {
			copied := t.TempDir()
			noError(t, os.CopyFS(copied, os.DirFS(path.Join("testdata", fixture.name))))
			dir, err := disk.OpenDir(copied)
			noError(t, err)
			r := startOn(t, dir)
			for range 2 {
				r.wantFixtureLogs()
				r.wantFixtureProducers()
				if fixture.hasGroups {
					r.wantFixtureGroups()
				}
				r.restart()
			}
			r.end(producer{"writer", 1, 0}, true)
			equal(t, "ledger once its open transaction commits", r.read("ledger", committed), "2:committed 4:open")
			equal(t, "that transaction's commit", r.committed("exactly-once", "orders"), 3)
			entries, err := os.ReadDir(copied)
			noError(t, err)
			equal(t, "files", fmt.Sprint(entries), "[- FORMAT - LOCK d journal/ d logs/ - manifest.0 - manifest.1]")
		})
	}
}

func (r *rig) wantFixtureLogs() {
	t := r.t
	equal(t, "orders", r.read("orders", uncommitted), "1:b 2:c 3:zipped 4:once 5:journalled")
	equal(t, "prices", r.read("prices", uncommitted), "1:b=1 2:a= 3:c=1")
	equal(t, "ledger", r.read("ledger", committed), "2:committed")
	equal(t, "ledger's bounds", r.bounds("ledger"), [3]int64{0, 4, 5})
	equal(t, "partitions", len(r.describe("orders").Partitions), 2)
	equal(t, "setting", r.topicSetting("prices", "cleanup.policy"), "compact")
	equal(t, "commits", []int64{r.committed("billing", "orders"), r.committed("exactly-once", "orders")}, []int64{5, 2})
}

func (r *rig) wantFixtureProducers() {
	equal(r.t, "offset of a retry", r.produce("orders", r.batch("once").by(producer{id: 0}, 0)), 4)
	wantCode(r.t, r.tryProduce("orders", r.batch("gap").by(producer{id: 0}, 2)).ErrorCode, kerr.OutOfOrderSequenceNumber)
	if id := r.initProducer("").id; id < 1000 {
		r.t.Fatalf("producer id %d may have been given out before", id)
	}
}

func (r *rig) wantFixtureGroups() {
	classic := call[*kmsg.DescribeGroupsResponse](r.client, &kmsg.DescribeGroupsRequest{Groups: []string{"classic"}}).Groups[0]
	equal(r.t, "classic group", fmt.Sprintf("%s %s %s", classic.State, classic.Protocol, classic.Members[0].MemberAssignment), "Stable range share")
	heartbeat := &kmsg.HeartbeatRequest{Group: "classic", Generation: 1, MemberID: classic.Members[0].MemberID}
	wantCode(r.t, call[*kmsg.HeartbeatResponse](r.client, heartbeat).ErrorCode, nil)

	modern := call[*kmsg.ConsumerGroupDescribeResponse](r.client, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"modern"}}).Groups[0]
	member := modern.Members[0]
	owned := member.Assignment.TopicPartitions[0]
	equal(r.t, "KIP-848 group", fmt.Sprint(modern.State, " ", member.MemberID, " ", owned.Topic, owned.Partitions), "Stable member orders[0 1]")
	equal(r.t, "their commits", []int64{r.committed("classic", "orders"), r.committed("modern", "orders")}, []int64{3, 4})
	wantCode(r.t, r.describe("deleted").ErrorCode, kerr.UnknownTopicOrPartition)
}

// loadFixture copies a fixture to a disk in memory, with the reserve that format 1 kept.
func loadFixture(t *testing.T, name string) *memdisk.Disk {
	mem, files := memdisk.New(), os.DirFS(path.Join("testdata", name))
	noError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return errors.Join(mem.Mkdir(name), mem.SyncDir(path.Dir(name)))
		}
		data, err := fs.ReadFile(files, name)
		return errors.Join(err, disk.Replace(mem, name, data))
	}))
	noError(t, disk.Replace(mem, "reserve", make([]byte, 64<<10)))
	return mem
}

func TestAMigrationSurvivesACrashAtEveryStep(t *testing.T) {
	for _, full := range []bool{false, true} {
		mem := loadFixture(t, "format-1-groups")
		if full {
			mem.Fill()
		}
		var images []*memdisk.Disk
		mem.BeforeChange(func() {
			images = append(images, mem.AfterKill())
			for range 3 {
				images = append(images, mem.AfterPowerLoss(uint64(len(images))))
			}
		})
		r := startOn(t, mem)
		wantText(t, r.log.String(), "Upgraded the data directory")
		for _, image := range append(images, mem.AfterPowerLoss(0)) {
			r.restartOn(image)
			r.wantFixtureLogs()
			r.wantFixtureGroups()
			if !full {
				r.wantFixtureProducers()
			}
			equal(t, "start after deleting all", r.deleteRecords("orders", -1).LowWatermark, 6)
			wantCode(t, r.deleteTopic("orders"), nil)
		}
	}
}

func TestAMigrationThatCannotBeMadeLeavesFormat1(t *testing.T) {
	for name, want := range map[string]string{"catalog": "catalog is damaged", "checkpoint": "checkpoint is damaged", "reserve": "has lost nothing"} {
		mem := loadFixture(t, "format-1")
		rewrite(t, mem, name, func(data []byte) []byte { return data[:20] })
		mem.Fill()
		wantRefusedStart(t, mem, want)
		format, err := disk.ReadFile(mem, "FORMAT")
		noError(t, err)
		wantText(t, string(format), "format 1")
		if name == "reserve" {
			mem.SetCapacity(0)
			startOn(t, mem).wantFixtureLogs()
		}
	}
}

func writeFixture(t *testing.T, target string) {
	dir, err := disk.OpenDir(t.TempDir())
	noError(t, err)
	r := startOn(t, dir)
	r.fillFixture(func() { r.advance(0) })
	noError(t, os.CopyFS(target, os.DirFS(dir.Path("."))))
	noError(t, os.Remove(filepath.Join(target, "LOCK")))
}

// fillFixture needs only the protocol, and a way to have compaction and a checkpoint done.
func (r *rig) fillFixture(maintain func()) {
	wantCode(r.t, firstErrorCode(call[kmsg.Response](r.client, createRequest("orders", 2))), nil)
	r.create("ledger")
	r.create("deleted")
	r.create("prices", oneBatchSegments...)
	for _, entries := range []string{"a=1 b=1", "a=", "c=1"} {
		r.produceApart("prices", r.batch(strings.Fields(entries)...))
	}
	r.produce("deleted", r.batch("gone"))
	r.produce("orders", r.batch("a", "b", "c"))
	r.produce("orders", sent{records: recordsAt(epoch, "zipped"), codec: codecs["gzip"]})
	r.produce("orders", r.batch("once").by(r.initProducer(""), 0))
	p := r.initProducer("writer")
	for sequence, outcome := range []string{"aborted", "committed", "open"} {
		r.begin(p, "ledger")
		r.produce("ledger", r.batch(outcome).by(p, int32(sequence)))
		r.commitIn(p, "exactly-once", "orders", int64(sequence+1))
		if outcome != "open" {
			r.end(p, outcome == "committed")
		}
	}
	r.joinFixtureGroups()
	maintain()
	r.deleteRecords("orders", 1)
	wantCode(r.t, r.deleteTopic("deleted"), nil)
	r.produce("orders", r.batch("journalled"))
	r.commit("billing", "orders", 5)
}

func (r *rig) joinFixtureGroups() {
	r.commit("classic", "orders", 3)
	r.commit("modern", "orders", 4)
	joined := call[*kmsg.JoinGroupResponse](r.client, &kmsg.JoinGroupRequest{
		Version: 1, Group: "classic", SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}).AppendTo(nil)}},
	})
	sync := &kmsg.SyncGroupRequest{
		Group: "classic", Generation: joined.Generation, MemberID: joined.MemberID,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("share")}},
	}
	heartbeat := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "modern", MemberID: "member", RebalanceTimeoutMillis: 600_000,
		SubscribedTopicNames: []string{"orders"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for _, req := range []kmsg.Request{sync, heartbeat} {
		wantCode(r.t, firstErrorCode(call[kmsg.Response](r.client, req)), nil)
	}
}
