package cli_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/cli/clitest"
)

// dropIn has the topic orders, with ten records on each of two partitions, a
// minute apart until an hour ago, and the group billing at 7 and 2.
type dropIn struct {
	*changetest.Bench
	t      *testing.T
	addr   string
	runner clitest.Runner
}

var billingAtFirst = changetest.Commits{
	"orders:0": {Offset: 7, LeaderEpoch: 0, Metadata: "kept by the application"},
	"orders:1": changetest.At(2),
}

func newDropIn(t *testing.T) dropIn {
	return newDropInAt(t, brokertest.Start(t, brokertest.WithTopic("orders", 2), brokertest.WithTopic("audit", 1)).Addr())
}

func newDropInAt(t *testing.T, addr string) dropIn {
	t.Parallel()
	d := dropIn{Bench: changetest.New(t, addr), t: t, addr: addr}
	now := time.Now()
	d.runner = clitest.Runner{Bootstrap: addr, Env: map[string]string{"TIDEMARK_STATE_DIR": d.StateDir}, Now: func() time.Time { return now }}
	for p := range int32(2) {
		d.Fill("orders", p, 10, now.Add(-69*time.Minute))
		d.Commit("billing", "orders", p, billingAtFirst[fmt.Sprintf("orders:%d", p)])
	}
	return d
}

// run takes arguments that are separated by spaces, and then any others.
func (d dropIn) run(code int, line string, more ...string) clitest.Result {
	d.t.Helper()
	return d.runner.Expect(d.t, code, append(strings.Fields("consumer-groups "+line), more...)...)
}

func (d dropIn) file(content string) string {
	path := filepath.Join(d.t.TempDir(), "offsets.csv")
	d.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (d dropIn) mentions(output string, phrases ...string) {
	d.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			d.t.Errorf("%q is missing from:\n%s", phrase, output)
		}
	}
}

func TestDropInDescribes(t *testing.T) {
	d := newDropIn(t)
	got := d.run(0, "--all-groups all-topics --describe")
	wantStdout(t, got, `
GROUP           TOPIC           PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG             CONSUMER-ID     HOST            CLIENT-ID
billing         orders          0          7               10              3               -               -               -
billing         orders          1          2               10              8               -               -               -
`)
	d.mentions(got.Stderr, "Consumer group 'billing' has no active members.")
	wantStdout(t, d.run(0, "--list --state empty --type"), ""+
		"GROUP                     TYPE                 STATE               \n"+
		"billing                   Classic              Empty               \n")
	wantStdout(t, d.run(1, "--describe --group billing --group absent"), "\nError: Executing consumer group command failed due to "+
		"org.apache.kafka.common.errors.GroupIdNotFoundException: Group absent not found.\n")
}

func TestDropInWritesCanBeUndone(t *testing.T) {
	d := newDropIn(t)
	for line, want := range map[string]changetest.Commits{
		"--reset-offsets --all-topics --shift-by -3 --execute":            {"orders:0": changetest.At(4), "orders:1": changetest.At(0)},
		"--reset-offsets --topic orders --by-duration PT65M30S --execute": {"orders:0": changetest.At(4), "orders:1": changetest.At(4)},
		"--delete-offsets --topic orders:0":                               {"orders:1": changetest.At(2)},
		"--delete":                                                        nil,
	} {
		d.run(0, "--group billing "+line)
		d.Expect("billing", want)
		d.runner.OK(t, "group", "undo", "billing", "--execute")
		d.Expect("billing", billingAtFirst)
	}
	d.mentions(d.runner.OK(t, "group", "history").Stdout, "(consumer-groups)")
}

func TestDropInWritesNothingWithoutItsJournal(t *testing.T) {
	d := newDropIn(t)
	for _, stateDir := range []string{d.file("not a directory"), ""} {
		d.runner.Env["TIDEMARK_STATE_DIR"] = stateDir
		for _, line := range []string{"--reset-offsets --all-topics --to-latest --execute", "--delete", "--delete-offsets --topic orders"} {
			d.mentions(d.run(1, "--group billing "+line).Stdout, "Error: ")
		}
		d.run(0, "--group billing --reset-offsets --all-topics --to-latest")
	}
	d.Expect("billing", billingAtFirst)
}

func TestDropInPlansEveryGroupBeforeItChangesAny(t *testing.T) {
	d := newDropIn(t)
	d.mentions(d.run(1, "--reset-offsets --group billing --group new --topic orders --shift-by 1 --execute").Stderr, "has no commit")
	for content, cause := range map[string]string{
		"billing,orders,0,1\nnew,orders,5,1\n":     "line 2",
		"billing,orders,0,1\nbilling,orders,1,\n":  "line 2: the offset is empty",
		"billing,orders,0,1\nbilling,orders,0,2\n": "conflicts with line 1",
	} {
		d.mentions(d.run(1, "--reset-offsets --group billing --group new --execute --from-file", d.file(content)).Stdout, cause)
	}
	d.Expect("billing", billingAtFirst)
	d.Expect("new", nil)
}

func TestDropInKeepsWarningsOutOfAnExport(t *testing.T) {
	d := newDropIn(t)
	const line = "--reset-offsets --group billing --topic orders:1 --by-duration PT1M --dry-run"
	d.mentions(d.run(0, line).Stdout, "\nWarn: Partition 1 from topic orders is empty.")
	got := d.run(0, line+" --export")
	wantStdout(t, got, "orders,1,10\n\n")
	d.mentions(got.Stderr, "orders:1 has no record that late")
	d.Expect("billing", billingAtFirst)
}

func TestDropInLeavesActiveGroupsAlone(t *testing.T) {
	d := newDropIn(t)
	d.Commit("billing", "audit", 0, changetest.At(0))
	d.Commit("idle", "orders", 0, changetest.At(5))
	member, err := kgo.NewClient(kgo.SeedBrokers(d.addr), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	d.Must(err)
	defer member.Close()
	d.Must(member.PollRecords(t.Context(), 1).Err())

	wantStdout(t, d.run(1, "--reset-offsets --all-groups --all-topics --to-earliest --execute"), `
Error: Assignments can only be reset if the group 'billing' is inactive, but the current state is Stable.

GROUP           TOPIC           PARTITION  NEW-OFFSET
idle            orders          0          0
`)
	d.Expect("idle", changetest.Commits{"orders:0": changetest.At(0)})
	d.mentions(d.run(1, "--delete --group billing").Stdout, "GroupNotEmptyException")
	d.mentions(d.run(1, "--delete-offsets --group billing --topic orders --topic audit").Stdout,
		"audit           0          Successful", "orders          1          Error: org.apache.kafka.common.errors.GroupSubscribedToTopicException")
	d.Expect("billing", billingAtFirst)
}

func TestDropInReachesGroupsWithOddNames(t *testing.T) {
	d := newDropIn(t)
	names := []string{"a/b", "a%2Fb", "a#b", "..", "a b", " a", `a,"b"`, "<b>x</b>", "=1+1", "größe", "a\x1b[31m", "two\nlines", "--help", "%s"}
	for i, name := range names {
		d.Commit(name, "orders", 0, changetest.At(int64(i%10)))
	}
	exported := d.file(d.run(0, "--reset-offsets --all-groups --all-topics --to-current --export").Stdout)
	for _, name := range names {
		d.mentions(d.run(0, "--describe --group", name).Stdout, "\n"+name+" ")
		wantStdout(t, d.run(0, "--delete --group", name), "Deletion of requested consumer groups ('"+name+"') was successful.\n")
	}
	wantStdout(t, d.run(0, "--list"), "billing\n")
	for i, name := range names {
		d.run(0, "--reset-offsets --execute --from-file", exported, "--group", name)
		d.Expect(name, changetest.Commits{"orders:0": changetest.At(int64(i % 10))})
	}
}

func TestDropInUnderKafkasName(t *testing.T) {
	d := newDropIn(t)
	d.runner.Env["TIDEMARK_COMMAND_CONFIG"] = filepath.Join(t.TempDir(), "another-cluster.properties")
	d.run(1, "--list")
	for _, program := range []string{"kafka-consumer-groups", "/opt/kafka/bin/kafka-consumer-groups.sh"} {
		d.runner.Program = program
		wantStdout(t, d.runner.OK(t, "--bootstrap-server", d.addr, "--list"), "billing\n")
		d.mentions(d.runner.Expect(t, 1, "--list").Stderr, "bootstrap-server")
		d.mentions(d.runner.OK(t, "--help").Stdout, "--reset-offsets")
	}
}

func newFaultyDropIn(t *testing.T) (dropIn, *kfake.Cluster) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	return newDropInAt(t, fake.ListenAddrs()[0]), fake
}

func TestDropInNeverShowsAnUnreadEndAsANumber(t *testing.T) {
	d, fake := newFaultyDropIn(t)
	fake.ControlKey(kmsg.ListOffsets.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		resp := req.ResponseKind().(*kmsg.ListOffsetsResponse)
		resp.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "orders", Partitions: []kmsg.ListOffsetsResponseTopicPartition{
			{Partition: 0, Offset: 10}, {Partition: 1, ErrorCode: kerr.UnknownServerError.Code},
		}}}
		return resp, nil, true
	})
	d.mentions(d.run(1, "--describe --group billing").Stdout,
		"0          7               10              3 ", "1          2               -               - ", "\nError: ", "orders:1")
	d.run(1, "--reset-offsets --group billing --all-topics --to-latest --execute")
	d.Expect("billing", billingAtFirst)
}

func TestDropInShowsOnlyTheResetsThatTookEffect(t *testing.T) {
	d, fake := newFaultyDropIn(t)
	d.Commit("search", "orders", 0, changetest.At(1))
	fake.ControlKey(kmsg.OffsetCommit.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		req := r.(*kmsg.OffsetCommitRequest)
		resp := req.ResponseKind().(*kmsg.OffsetCommitResponse)
		resp.Topics = []kmsg.OffsetCommitResponseTopic{{
			Topic: "orders", TopicID: req.Topics[0].TopicID,
			Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: kerr.InvalidCommitOffsetSize.Code}},
		}}
		return resp, nil, req.Group == "search"
	})
	got := d.run(1, "--reset-offsets --all-groups --topic orders:0 --to-latest --execute")
	table, failure, _ := strings.Cut(got.Stdout, "\nError: ")
	if want := "\nGROUP           TOPIC           PARTITION  NEW-OFFSET\nbilling         orders          0          10\n"; table != want {
		t.Errorf("want only billing in the table, got %s", got)
	}
	d.mentions(failure, "Failed altering group offsets for the following partitions: [orders-0]")
	d.mentions(got.Stderr, `"search"`, "INVALID_COMMIT_OFFSET_SIZE")
}

func TestDropInListsWhatItCanWithABrokerDown(t *testing.T) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(2, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	d := newDropInAt(t, fake.ListenAddrs()[0])
	healthy := fake.CoordinatorFor("billing")
	fake.ControlKey(kmsg.ListGroups.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		return nil, errors.New("hang up"), fake.CurrentNode() != healthy
	})
	d.mentions(d.run(1, "--list").Stdout, "billing\n\nError: ", "some groups could not be listed")
	d.mentions(d.run(1, "--describe --all-groups").Stdout, "billing         orders", "some groups could not be listed")
	d.run(1, "--delete --all-groups")
	d.run(0, "--describe --group billing")
}

func TestDropInRefusesACommitThatATransactionHolds(t *testing.T) {
	d := newDropIn(t)
	producer, err := kgo.NewClient(kgo.SeedBrokers(d.addr), kgo.TransactionalID("billing-1"))
	d.Must(err)
	defer producer.Close()
	id, epoch, err := producer.ProducerID(t.Context())
	d.Must(err)
	_, err = (&kmsg.AddOffsetsToTxnRequest{TransactionalID: "billing-1", ProducerID: id, ProducerEpoch: epoch, Group: "billing"}).RequestWith(t.Context(), producer)
	d.Must(err)
	_, err = (&kmsg.TxnOffsetCommitRequest{
		TransactionalID: "billing-1", ProducerID: id, ProducerEpoch: epoch, Group: "billing", Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 9}}}},
	}).RequestWith(t.Context(), producer)
	d.Must(err)

	d.mentions(d.run(0, "--describe --group billing").Stdout, "0          7               10")
	d.mentions(d.run(1, "--reset-offsets --group billing --all-topics --to-current --execute").Stdout, "an open transaction holds a commit")
}
