package cli

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"example.com/tidemark/consumer"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/verbatim"
)

// eventPrinter writes each event at once, so that a record has left the
// process by the time it is stored.
type eventPrinter struct {
	*app
	json     bool
	grouped  bool
	terminal bool
	line     []byte
}

func newEventPrinter(a *app, json, grouped bool) *eventPrinter {
	file, isFile := a.Stdout.(*os.File)
	return &eventPrinter{app: a, json: json, grouped: grouped, terminal: isFile && term.IsTerminal(int(file.Fd()))}
}

// placeEvent is the start of the events that lie at an offset.
type placeEvent struct {
	Event     string `json:"event"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

type recordEvent struct {
	placeEvent
	Key       *verbatim.String `json:"key"`
	Value     *verbatim.String `json:"value"`
	Timestamp *time.Time       `json:"timestamp"`
}

type statsEvent struct {
	Event string          `json:"event"`
	Stats *consumer.Stats `json:"stats"`
}

func (p *eventPrinter) print(event consumer.Event) error {
	switch e := event.(type) {
	case *consumer.Record:
		return p.printRecord(e)
	case *consumer.EOF:
		if p.json {
			return writeJSONLine(p.Stdout, placeEvent{"eof", e.Topic, e.Partition, e.Offset})
		}
		fmt.Fprintln(p.Stderr, text.Safe(e.String()))
	case *consumer.Stats:
		if p.json {
			return writeJSONLine(p.Stdout, statsEvent{"stats", e})
		}
		return writeJSONLine(p.Stderr, e)
	case *consumer.Reset:
		// Without a group, to have no commit is no news.
		if e.From != consumer.NoOffset || e.Skipped.Len() > 0 && p.grouped {
			p.warnf("%v", e)
		}
	}
	return nil
}

func (p *eventPrinter) printRecord(r *consumer.Record) error {
	if p.json {
		event := recordEvent{placeEvent: placeEvent{"record", r.Topic, r.Partition, r.Offset}, Key: verbatimOrNull(r.Key), Value: verbatimOrNull(r.Value)}
		if _, stamped := r.Age(); stamped {
			event.Timestamp = new(r.Timestamp.UTC())
		}
		return writeJSONLine(p.Stdout, event)
	}
	if p.terminal {
		p.line = append(p.line[:0], text.Safe(string(r.Value))...)
	} else {
		p.line = append(p.line[:0], r.Value...)
	}
	p.line = append(p.line, '\n')
	_, err := p.Stdout.Write(p.line)
	return err
}

func verbatimOrNull(b []byte) *verbatim.String {
	if b == nil {
		return nil
	}
	return new(verbatim.String(b))
}
