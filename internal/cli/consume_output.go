package cli

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"example.com/tidemark/consumer"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/text/verbatim"
)

// eventPrinter does not buffer, so that a record has been written by the time
// its offset is stored for the next commit.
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

// offsetEvent holds the fields that the record and eof events share.
type offsetEvent struct {
	Event     string `json:"event"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// recordEvent is the part of a present.Record that consume prints.
type recordEvent struct {
	offsetEvent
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
			return writeJSONLine(p.Stdout, offsetEvent{"eof", e.Topic, e.Partition, e.Offset})
		}
		fmt.Fprintln(p.Stderr, text.Safe(e.String()))
	case *consumer.Stats:
		if p.json {
			return writeJSONLine(p.Stdout, statsEvent{"stats", e})
		}
		return writeJSONLine(p.Stderr, e)
	case *consumer.Reset:
		// Without a group there is never a commit, so starting without one is not worth a warning.
		if e.From != consumer.NoOffset || e.Skipped.Len() > 0 && p.grouped {
			p.warnf("%v", e)
		}
	}
	return nil
}

func (p *eventPrinter) printRecord(r *consumer.Record) error {
	if p.json {
		view := present.NewRecord(r.Record)
		return writeJSONLine(p.Stdout, recordEvent{offsetEvent{"record", r.Topic, r.Partition, r.Offset}, view.Key, view.Value, view.Timestamp})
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
