package txn_test

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/transcript"
	"example.com/tidemark/broker/internal/txn"
	"example.com/tidemark/broker/internal/txncoord"
)

// TestTranscripts plays each file's commands against one transactional id, as the coordinator runs
// it. The output has each record and marker that is written. A producer is shown as ID/EPOCH.
func TestTranscripts(t *testing.T) {
	transcript.Run(t, func(t *testing.T) transcript.Machine {
		w := &world{t: t, clients: map[string]txn.Producer{}, open: map[txn.Partition]txn.Producer{}, room: -1, now: time.UnixMilli(0)}
		w.start()
		t.Cleanup(func() { w.coordinator.Close() })
		return w.do
	})
}

const id = "x"

// world is the coordinator's log and clock, and the clients.
type world struct {
	t           *testing.T
	coordinator *txncoord.Coordinator
	now         time.Time
	clients     map[string]txn.Producer
	said        []string

	values [][]byte
	open   map[txn.Partition]txn.Producer
	nextID int64
	room   int // writes until the disk is full, or -1
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) start() {
	w.coordinator = must(txncoord.Open(txncoord.Config{
		Settings: txn.Settings{MaxTimeout: 15 * time.Minute, TimeoutCheck: time.Hour, IDExpiry: 168 * time.Hour, MaxIDs: 1},
		Log:      w, Now: func() time.Time { return w.now }, Logger: slog.New(slog.DiscardHandler),
	}))
}

func (w *world) do(line string) []string {
	w.said = nil
	verb, args := strings.Fields(line)[0], strings.Fields(line)[1:]
	switch verb {
	case "claim": // CLIENT [TIMEOUT]: as a new producer
		w.claim(args, txn.NoProducer)
	case "bump": // CLIENT: as the producer that it is
		w.claim(args, w.clients[args[0]])
	case "be": // CLIENT ID/EPOCH: as after a lost reply
		w.clients[args[0]] = parseProducer(args[1])
	case "add": // CLIENT TOPIC:PARTITION...
		w.outcome(w.coordinator.Add(id, w.clients[args[0]], parsePartitions(args[1:])...))
	case "write": // CLIENT TOPIC:PARTITION
		producer, p := w.clients[args[0]], parsePartitions(args[1:])[0]
		w.outcome(w.coordinator.Write(id, producer, p, func() { w.open[p] = producer }))
	case "commit", "abort": // CLIENT
		w.outcome(w.coordinator.End(id, w.clients[args[0]], verb == "commit"))
	case "wait": // DURATION
		w.now = w.now.Add(must(time.ParseDuration(args[0])))
		w.coordinator.Tick()
	case "room": // WRITES, or -1 for no limit
		w.room = must(strconv.Atoi(args[0]))
	case "stored": // ID/EPOCH: the log holds this state at the next restart
		w.values = append(w.values, txn.Txn{Producer: parseProducer(args[0]), Started: -1, Updated: w.now.UnixMilli()}.Value())
	case "lose": // COUNT: the last records, as a power cut without syncs may
		w.values = w.values[:len(w.values)-must(strconv.Atoi(args[0]))]
	case "restart":
		w.coordinator.Close()
		w.start()
	default:
		w.t.Fatalf("unknown command: %s", line)
	}
	return w.said
}

func (w *world) say(format string, args ...any) {
	w.said = append(w.said, fmt.Sprintf(format, args...))
}

func (w *world) outcome(err error) {
	if kind, refused := errors.AsType[*kerr.Error](err); refused {
		w.say("%s", kind.Message)
	} else if err != nil {
		w.t.Fatalf("an error without a code: %v", err)
	} else {
		w.say("ok")
	}
}

func (w *world) claim(args []string, claimant txn.Producer) {
	timeout := must(time.ParseDuration(append(args, "1m")[1]))
	granted, err := w.coordinator.Claim(id, claimant, int32(timeout.Milliseconds()))
	if err != nil {
		w.outcome(err)
		return
	}
	w.clients[args[0]] = granted
	w.say("%s is %d/%d", args[0], granted.ID, granted.Epoch)
}

func parseProducer(text string) (p txn.Producer) {
	must(fmt.Sscanf(text, "%d/%d", &p.ID, &p.Epoch))
	return p
}

func parsePartitions(words []string) (partitions []txn.Partition) {
	for _, word := range words {
		topic, index, _ := strings.Cut(word, ":")
		partitions = append(partitions, txn.Partition{Topic: topic, Index: int32(must(strconv.Atoi(index)))})
	}
	return partitions
}

func (w *world) write(do func()) (wait func() error, err error) {
	if w.room == 0 {
		return nil, errors.New("the disk is full")
	}
	w.room = max(-1, w.room-1)
	do()
	return func() error { return nil }, nil
}

// Append shows a record as it reads back.
func (w *world) Append(_ string, key, value []byte) (func() error, error) {
	return w.write(func() {
		w.values = append(w.values, value)
		_, state, err := txn.ParseRecord(key, value)
		switch {
		case err != nil:
			w.t.Fatal(err)
		case value == nil:
			w.say("record: tombstone")
		default:
			text := fmt.Sprintf("record: %v %d/%d", state.State, state.Producer.ID, state.Producer.Epoch)
			for topic, indexes := range state.ByTopic {
				text += fmt.Sprint(" ", topic, indexes)
			}
			w.say("%s", text)
		}
	})
}

func (w *world) Replay(each func(key, value []byte) error) error {
	for _, value := range w.values {
		if err := each(txn.Key(id), value); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) WriteMarker(p txn.Partition, producer txn.Producer, commit bool) (func() error, error) {
	return w.write(func() {
		delete(w.open, p)
		w.say("marker: %s %d/%d on %s:%d", map[bool]string{true: "commit", false: "abort"}[commit], producer.ID, producer.Epoch, p.Topic, p.Index)
	})
}

func (w *world) EachOpen(yield func(txn.Partition, txn.Producer) bool) { maps.All(w.open)(yield) }

func (w *world) NewProducerID() (int64, error) {
	w.nextID++
	return w.nextID, nil
}
