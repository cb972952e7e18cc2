package consumer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
	"example.com/tidemark/test/harness"
)

// driver gives one consumer a command of testdata/librdkafka.py, and returns
// its reply.
type driver func(command, argument string) string

// opener starts a consumer with librdkafka's properties.
type opener func(t *testing.T, addr, topic string, properties []string) driver

const (
	ours   = "tidemark"
	theirs = "librdkafka"
)

var openers = map[string]opener{ours: openOurs, theirs: openLibrdkafka}

func openLibrdkafka(t *testing.T, addr, topic string, properties []string) driver {
	process := harness.Python(t, "testdata/librdkafka.py", topic, "bootstrap.servers="+addr).WithArgs(properties...).Start(t)
	sent := 0
	return func(command, argument string) string {
		process.Send(t, command+" "+argument)
		sent++
		process.Await(t, "the reply to "+command, func() error {
			if len(process.Lines()) < sent {
				return errors.New("none yet")
			}
			return nil
		})
		return process.Lines()[sent-1]
	}
}

type ourDriver struct {
	*consumer.Consumer
	t       *testing.T
	topic   string
	records map[string]*consumer.Record
	stats   *consumer.Stats
}

func openOurs(t *testing.T, addr, topic string, properties []string) driver {
	cfg := consumer.Config{Topics: []string{topic}}
	for _, property := range properties {
		name, value, _ := strings.Cut(property, "=")
		check(t, cfg.Set(name, value))
	}
	c, err := consumer.New(cfg, kgo.SeedBrokers(addr))
	check(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = c.Close(ctx) // as the other driver is killed
	})
	return (&ourDriver{Consumer: c, t: t, topic: topic, records: make(map[string]*consumer.Record)}).do
}

func (d *ourDriver) do(command, argument string) string {
	partition, offset, _ := strings.Cut(argument, ":")
	tp := func() consumer.TopicPartition {
		return consumer.TopicPartition{Topic: d.topic, Partition: int32(number(d.t, partition))}
	}
	switch command {
	case "poll":
		return d.poll()
	case "stats":
		document, err := json.Marshal(d.stats)
		check(d.t, err)
		return string(document)
	case "assignment":
		var held []string
		for _, tp := range d.Assignment() {
			held = append(held, fmt.Sprint(tp.Partition))
		}
		return strings.Join(held, " ")
	case "store":
		return describe(d.Store(d.records[argument]))
	case "commit":
		return describe(d.Commit(harness.Context(d.t)))
	case "seek":
		return describe(d.Seek(tp(), number(d.t, offset)))
	case "pause":
		return describe(d.Pause(tp()))
	case "resume":
		return describe(d.Resume(tp()))
	case "close":
		return describe(d.Close(harness.Context(d.t)))
	}
	d.t.Fatalf("unknown command %q", command)
	return ""
}

func (d *ourDriver) poll() string {
	ctx, cancel := context.WithTimeout(d.t.Context(), 50*time.Millisecond)
	defer cancel()
	event, err := d.Poll(ctx)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return describe(err)
	}
	switch e := event.(type) {
	case *consumer.Record:
		place := fmt.Sprintf("%d:%d", e.Partition, e.Offset)
		d.records[place] = e
		return place + "=" + string(e.Value)
	case *consumer.EOF:
		return fmt.Sprintf("eof@%d:%d", e.Partition, e.Offset)
	case *consumer.Stats:
		d.stats = e
	case *consumer.Warning:
		if errors.Is(e.Err, consumer.ErrMaxPollExceeded) {
			return describe(e.Err)
		}
		d.t.Log("warning:", e)
	}
	return ""
}

// describe gives an error the name that the other driver has for it.
func describe(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, consumer.ErrNoOffset), errors.Is(err, consumer.ErrOutOfRange):
		return "error no-position"
	case errors.Is(err, consumer.ErrMaxPollExceeded):
		return "error max-poll-exceeded"
	case errors.Is(err, consumer.ErrStaleRecord), errors.Is(err, consumer.ErrNotAssigned):
		return "error not-assigned"
	case strings.Contains(err.Error(), "AutoStore is on"):
		return "error refused"
	}
	return "error " + err.Error()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func number(t testing.TB, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(text, 10, 64)
	check(t, err)
	return n
}
