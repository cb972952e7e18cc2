package producer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/producer"
	"example.com/tidemark/broker/internal/transcript"
)

// TestTranscripts plays each file's commands against one partition. A producer is written as ID/EPOCH.
func TestTranscripts(t *testing.T) {
	transcript.Run(t, func(t *testing.T) transcript.Machine {
		p := &partition{t: t}
		return func(line string) []string {
			// Each command also shows that a clone shares nothing with the state that it changes.
			clone := p.state.Clone()
			before := must(json.Marshal(clone))
			said := p.do(strings.Fields(line)[0], strings.Fields(line)[1:])
			if string(must(json.Marshal(clone))) != string(before) {
				t.Errorf("%s changed an earlier clone", line)
			}
			return slices.DeleteFunc([]string{said}, func(s string) bool { return s == "" })
		}
	})
}

type partition struct {
	t         *testing.T
	state     producer.State
	next, now int64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func number(text string) int64 { return must(strconv.ParseInt(text, 10, 64)) }

func (p *partition) do(verb string, args []string) string {
	switch verb {
	case "write", "txn": // ID/EPOCH SEQUENCE [RECORDS]: outside a transaction, or in one
		id, epoch := parseProducer(args[0])
		count := int32(number(append(args, "1")[2]))
		header := kmsg.RecordBatch{Magic: 2, ProducerID: id, ProducerEpoch: epoch, FirstSequence: int32(number(args[1])), NumRecords: count, LastOffsetDelta: count - 1}
		if verb == "txn" {
			header.Attributes = 0x10
		}
		return p.append(header.AppendTo(nil))
	case "commit", "abort": // ID/EPOCH
		id, epoch := parseProducer(args[0])
		return p.append(batch.NewMarker(id, epoch, verb == "commit", p.now))
	case "durable": // HIGH_WATERMARK
		return fmt.Sprint("last stable offset ", p.state.Stabilize(number(args[0])))
	case "aborted": // FIRST NEXT: what a fetch of those offsets is told to skip
		var all []string
		for _, txn := range p.state.Aborted.Overlapping(number(args[0]), number(args[1])) {
			all = append(all, fmt.Sprintf("%d at %d..%d", txn.ProducerID, txn.First, txn.Marker))
		}
		return "[" + strings.Join(all, ", ") + "]"
	case "trim": // START
		p.state.Aborted = p.state.Aborted.Without(func(marker int64) bool { return marker < number(args[0]) })
	case "wait": // DURATION
		p.now += must(time.ParseDuration(args[0])).Milliseconds()
	case "expire": // AGE
		return p.expire(must(time.ParseDuration(args[0])))
	case "restart":
		saved := must(json.Marshal(p.state))
		p.state = producer.State{}
		if err := json.Unmarshal(saved, &p.state); err != nil {
			p.t.Fatal(err)
		}
	default:
		p.t.Fatalf("unknown command: %s", verb)
	}
	return ""
}

func parseProducer(text string) (id int64, epoch int16) {
	must(fmt.Sscanf(text, "%d/%d", &id, &epoch))
	return id, epoch
}

func (p *partition) append(b batch.Batch) string {
	original, err := p.state.Check(b)
	if kind, refused := errors.AsType[*kerr.Error](err); refused {
		return fmt.Sprintf("%s: %v", kind.Message, err)
	}
	if must(original, err) != nil {
		return fmt.Sprint("a retry of offset ", original.Offset)
	}
	b.Place(p.next)
	p.state.Apply(b, p.now)
	p.next = b.NextOffset()
	return fmt.Sprint("offset ", b.BaseOffset())
}

func (p *partition) expire(age time.Duration) string {
	oldest := p.state.Expire(p.now - age.Milliseconds())
	said := fmt.Sprint("remembers ", slices.Sorted(maps.Keys(p.state.Producers)))
	if oldest == math.MaxInt64 {
		return said
	}
	return fmt.Sprintf("%s; the next to expire was seen %v ago", said, time.Duration(p.now-oldest)*time.Millisecond)
}
