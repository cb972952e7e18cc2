package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cli/clitest"
)

// recordScene is an embedded broker whose topic "orders" has two partitions.
type recordScene struct {
	clitest.Runner
	t      *testing.T
	client *kgo.Client
}

func newRecordScene(t *testing.T, records ...*kgo.Record) recordScene {
	t.Parallel()
	addr := brokertest.Start(t).Addr()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	s := recordScene{clitest.Runner{Bootstrap: addr, Env: map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()}}, t, client}
	s.says(0, "topic create orders --partitions 2")
	s.write(records...)
	return s
}

func (s recordScene) write(records ...*kgo.Record) {
	s.t.Helper()
	if err := s.client.ProduceSync(s.t.Context(), records...).FirstErr(); err != nil {
		s.t.Fatal(err)
	}
}

func (s recordScene) commit(group string, partition int32, offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset("orders", partition, offset, -1)
	if err := kadm.NewClient(s.client).CommitAllOffsets(s.t.Context(), group, offsets); err != nil {
		s.t.Fatal(err)
	}
}

// says runs a command, and looks for phrases however they are wrapped and padded.
func (s recordScene) says(code int, command string, phrases ...string) clitest.Result {
	s.t.Helper()
	result := s.Expect(s.t, code, strings.Fields(command)...)
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(result.Stdout+result.Stderr), " "), phrase) {
			s.t.Errorf("%s: want %q in %s", command, phrase, result)
		}
	}
	return result
}

func (s recordScene) prints(command, want string) {
	s.t.Helper()
	if got := s.says(0, command).Stdout; got != want {
		s.t.Errorf("%s printed %q, want %q", command, got, want)
	}
}

func TestConsumeARange(t *testing.T) {
	records := letterRecords("abcdeXY")
	for i, r := range records {
		r.Partition, r.Timestamp = int32(i/5), time.Now().Add(time.Duration(i-10)*time.Hour)
	}
	records[0].Headers = []kgo.RecordHeader{{Key: "n", Value: []byte("1\n")}, {Key: "null"}}
	s := newRecordScene(t, records...)
	for args, want := range map[string]string{
		"orders:0 --from-offset 1 --until-offset 3":   "b\nc\n",
		"orders --from-offset 0=4,1=1":                "e\nY\n",
		"orders:0 --from-time 510m --until-time 390m": "c\nd\n",
		"orders --tail 1":                             "e\nY\n",
		"orders:0 --tail 3 --max 2":                   "c\nd\n",
		"orders:1 --from-beginning --until-eof":       "X\nY\n",
		"orders:0 --until-offset 1 --headers":         "n=1\\n,null\ta\n",
		"orders:1 --until-offset 99":                  "X\nY\n",
	} {
		s.prints("consume "+args, want)
	}
	s.says(0, "consume orders:1 --tail 1 -e -o json", `{"event":"eof","topic":"orders","partition":1,"offset":2}`)
	s.says(0, "consume orders:1 --from-offset 9", "warning: orders:1: the log ends at offset 2")
	s.says(1, "consume orders:2", `topic "orders" has no partition 2`)
	s.says(1, "consume orders --from-offset 0=1", "none for orders:1")
	for args, want := range map[string]string{
		"orders:x": "as in orders:0,1", "orders --tail 0": "at least 1", "orders:0 --group g": "drop --group", "orders --from-offset -1": "not negative",
		"orders --from-offset 3 --until-offset 2": "ends before it starts", "orders --from-offset 3 --from-time 1h": "not both",
		"orders --from-beginning --tail 1": "cannot go with", "orders -f --until-offset 1": "cannot go with", "orders --from-time soon": "--from-time:",
	} {
		s.says(2, "consume "+args, want)
	}

	following := s.Start(t, "consume", "orders:0", "--tail", "1", "--follow", "--max", "2")
	following.Await(t, "e\n")
	s.write(&kgo.Record{Partition: 1, Value: []byte("Z")}, kgo.StringRecord("f"))
	if got := following.Wait(t); got.Stdout != "e\nf\n" {
		t.Errorf("following printed %s", got)
	}
}

func TestFind(t *testing.T) {
	s := newRecordScene(t, kgo.KeyStringRecord("k1", "one"), kgo.KeyStringRecord("k2", "two"), kgo.KeyStringRecord("k1", "three"), &kgo.Record{Key: []byte{}},
		&kgo.Record{Partition: 1, Value: make([]byte, 600_000), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7f")}}})
	s.commit("billing", 0, 2)
	s.commit("search", 1, 1)
	for args, want := range map[string]string{
		"--key k1": "[{0 0 [billing] [search]} {0 2 [] [billing search]}]", "--key k1 --contains hre": "[{0 2 [] [billing search]}]", "--key k1 --max 1": "[{0 0 [billing] [search]}]",
		"--header trace=7f": "[{1 0 [search] [billing]}]", "--contains 7f": "[{1 0 [search] [billing]}]", "--key=": "[{0 3 [] [billing search]}]",
	} {
		var found struct {
			Records []struct {
				Partition, Offset int
				PassedBy          []string `json:"passed_by"`
				PendingFor        []string `json:"pending_for"`
			}
		}
		if s.says(0, "find orders -o json "+args).Decode(t, &found); fmt.Sprint(found.Records) != want {
			t.Errorf("find %s: got %v, want %s", args, found.Records, want)
		}
	}
	s.says(0, "find orders --key k2", "Value two Passed by billing Pending search", "Found 1 among 5 records")
	s.says(3, "find orders:0 --key k1 --from-offset 3", "orders:0 3 4 1 none", "Found 0 among 1 record", "the whole range")
	s.says(3, "find orders --key k -o json", `{"records": [ ], "searched":{"complete":true,"records":5`).Decode(t, new(any))
	s.says(2, "find orders", "say what to find")
	for range 3 {
		s.write(&kgo.Record{Partition: 1, Value: make([]byte, 600_000)})
	}
	s.says(1, "find orders:1 --key k --max-mib 1", "orders:1 0 2 2 2 to 3", "only part of the range", "limit of 1 MiB", "--max-mib 0")
	s.says(3, "find orders:1 --key k --max-mib 0", "among 4 records")
}

func TestRecordsAreDecoded(t *testing.T) {
	const key, good, bad = "\x00\x00\x00\x00\x01\x04k1", "\x00\x00\x00\x00\x02\xf2\xc0\x01", "\x00\x00\x00\x00\x02\xf2"
	s := newRecordScene(t, kgo.KeyStringRecord(key, good), kgo.StringRecord(bad), kgo.StringRecord(good))
	s.commit("billing", 0, 0)
	registry := srfake.New()
	defer registry.Close()
	registry.SeedSchema("k", 1, 1, sr.Schema{Schema: `"string"`})
	registry.SeedSchema("v", 1, 2, sr.Schema{Schema: `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"}]}`})
	flag, dir := " --schema-registry "+registry.URL(), t.TempDir()

	s.says(0, "group peek billing --topic orders:0"+flag, `Key (Avro, schema id 1) "k1"`, `Value (Avro, schema id 2) { "id": 12345 }`)
	s.says(0, "consume orders --tail 3"+flag, `{"id":12345}`, "offset 1 of orders:0 is printed as it is: it does not fit its schema")
	s.says(0, "find orders --key k1 --contains 12345 -o json"+flag, `"decoded_key":"k1","decoded_value":{"id":12345}`)
	s.says(0, "find orders --contains 12345"+flag, "Found 2", "bytes only: 1 record that did not decode")
	s.says(3, "find orders --contains 12345", "3 records with a schema id. Give --schema-registry")

	dashboard := serve(t, s.Bootstrap, "monitor", "--data-dir", dir, "--show-records", "--schema-registry", registry.URL())
	dashboard.Await("/record?name=billing&partition=orders:0", 200, "(Avro, schema id 2)", "12345")

	properties := filepath.Join(dir, "app.properties")
	if err := os.WriteFile(properties, []byte("schema.registry.url="+registry.URL()), 0o600); err != nil {
		t.Fatal(err)
	}
	s.says(0, "consume orders:0 -n 1 -o json --command-config "+properties, `"decoded_value":{"id":12345}`)
	s.prints("consume orders:0 -n 1 --command-config "+properties, good+"\n")
	s.prints("consume orders:0 -n 1 -X schema.registry.url="+registry.URL(), "{\"id\":12345}\n")

	saved := filepath.Join(dir, "saved.json")
	s.says(0, "group skip billing --topic orders:0 --execute -o json --save "+saved+flag, `"decoded_value": { "id": 12345 }`)
	if content, err := os.ReadFile(saved); err != nil || strings.Contains(string(content), "decoded") || !strings.Contains(string(content), "AAAAAALywAE=") {
		t.Errorf("saved %s, %v", content, err)
	}
	s.says(0, "group skip billing --topic orders:0 --execute"+flag, "(not decoded: it does not fit its schema (Avro, schema id 2)", "00 00 00 00 02 f2", "Done")

	registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true })
	s.says(0, "group skip billing --topic orders:0 --execute"+flag, "registry cannot be used: no answer", "Done")
	registry.Close()
	s.says(1, "find orders --contains 12345"+flag, "only part of the range", "registry cannot be used")
}

func TestDeadLettersGoBack(t *testing.T) {
	own := []kgo.RecordHeader{{Key: "trace", Value: []byte{0xff}}}
	s := newRecordScene(t, &kgo.Record{Partition: 1, Key: []byte("k"), Headers: own})
	s.commit("billing", 1, 0)
	s.says(0, "topic create dead")
	s.says(0, "group skip billing --topic orders:1 --dead-letter dead --execute")
	s.says(0, "replay dead", "copy 1 record", "Topic orders gets 1 record", "will receive them: billing.", "cannot be undone", "Nothing was written", "tidemark replay dead:0 --from-offset 0 --until-offset 1")
	s.prints("consume orders:1 --from-offset 1", "")
	s.says(0, "replay dead --execute", "Done: copied 1 record.")
	var back struct {
		Key, Value *string
		Headers    []struct {
			Key   string
			Value json.RawMessage
		}
	}
	s.says(0, "consume orders:1 --from-offset 1 -o json").Decode(t, &back)
	var keys []string
	for _, h := range back.Headers {
		keys = append(keys, strings.TrimPrefix(h.Key, "tidemark.replay."))
	}
	if *back.Key != "k" || back.Value != nil || !slices.Equal(keys, []string{"trace", "id", "topic", "partition", "offset", "timestamp"}) || string(back.Headers[0].Value) != `{"base64":"/w=="}` {
		t.Errorf("came back as %+v", back)
	}
	s.write(&kgo.Record{Topic: "dead"})
	s.says(1, "replay dead --execute", "offset 1 of dead:0 cannot be replayed: it is not a dead letter", "Nothing was written")
	s.prints("consume orders:1 --from-offset 2", "")
}

func TestReplayRefusals(t *testing.T) {
	s := newRecordScene(t, kgo.KeyStringRecord("k", "small"), &kgo.Record{Value: make([]byte, 2000)})
	s.says(0, "topic create small --set max.message.bytes=2100")
	s.says(0, "topic create compacted --set cleanup.policy=compact")
	for args, want := range map[string]string{
		"--to-topic small": "max.message.bytes of topic small is 2100", "--to-topic compacted": "it has no key", "--to-topic absent": `topic "absent" does not exist`,
		"--to-topic __consumer_offsets": "internal to Kafka", "--to-topic small --resume abc-def-00000000": "--resume does not belong",
	} {
		s.says(1, "replay orders --execute "+args, want, "Nothing was written")
	}
	s.says(0, "replay orders --until-offset 1 --to-topic compacted", "placed by key", "replaces any newer value")

	config := filepath.Join(t.TempDir(), "tidemark.yaml")
	if err := os.WriteFile(config, []byte("clusters: [{name: prod, read_only: true, bootstrap_servers: '"+s.Bootstrap+"'}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.says(1, "replay orders --until-offset 1 --to-topic small --execute --config "+config, "read-only")
	s.says(1, "topic alter small --partitions 2 --config "+config, "read-only")
	s.prints("consume small --tail 1", "")
}

func TestTopicAlter(t *testing.T) {
	s := newRecordScene(t)
	s.commit("billing", 0, 0)
	s.says(0, "topic alter orders --set retention.ms=5000 --set segment.ms=7000", "Changed retention.ms of topic orders from the broker's default to 5000.")
	s.says(0, "topic alter orders --set retention.ms=5000 --partitions 2", "Nothing was changed")
	s.says(1, "topic alter orders --set retention.ms=MILLISECONDS --partitions 3", "retention.ms")
	s.says(1, "topic alter orders --set retention.ms=1 --partitions 1", "cannot take any away")
	s.says(0, "topic alter orders --unset segment.ms --partitions 3", "from 7000 to the broker's default", "3 partitions, up from 2", "auto.offset.reset=latest", "these groups: billing")
	s.says(0, "topic describe orders -o json", `"settings": { "retention.ms": "5000" }`, `"partition": 2`)
	s.says(1, "topic alter absent --partitions 3", "does not exist")
	s.says(2, "topic alter orders", "say what to change")
}

func TestSuggestions(t *testing.T) {
	s := recordScene{t: t}
	for command, want := range map[string]string{
		"stauts": "did you mean status?", "topics list": "did you mean topic?", "lag": "did you mean status?", "group rm x": "did you mean delete?",
		"reset billing": `did you mean "tidemark group reset"?`, "kafka-console-consumer.sh": "did you mean consume?", "topic --list": "as in tidemark topic list",
		"group --all-groups": "tidemark consumer-groups", "consume --topic orders": "as in tidemark consume orders", "consume orders --max-messages 1": "use --max",
		"consume orders --partition 0": "tidemark consume orders:0,1", "produce orders --broker-list x": "use --bootstrap-server", "consume orders --consumer.config f": "use --command-config",
		"group describe --group billing": "as in tidemark group describe NAME", "topic create --topic x": "as in tidemark topic create NAME",
		"topic alter x --add-config a=b": "use --set", "group reset g --to-earlyest": "did you mean --to-earliest?",
	} {
		s.says(2, command, want)
	}
	s.says(0, "version", "tidemark ", "commit ")
}

func TestFindIsPartialWhereAnOpenTransactionHoldsBackItsEnd(t *testing.T) {
	s := newRecordScene(t, &kgo.Record{Value: []byte("first")})
	writer, err := kgo.NewClient(kgo.SeedBrokers(s.Bootstrap), kgo.TransactionalID("open"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if err := errors.Join(writer.BeginTransaction(), writer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Key: []byte("k")}).FirstErr()); err != nil {
		t.Fatal(err)
	}
	s.says(1, "find orders:0 --key k --until-offset 2", "only part of the range")
}
