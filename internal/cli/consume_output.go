package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/term"

	"example.com/tidemark/consumer"
	"example.com/tidemark/internal/cluster/decode"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

// eventPrinter does not buffer, so that a record has been written by the time
// its offset is stored for the next commit.
type eventPrinter struct {
	*app
	json     bool
	grouped  bool
	headers  bool
	terminal bool
	decoder  *decode.Decoder
	warned   map[error]bool // of the causes for which a record was not decoded
	line     []byte
}

func (c *consume) newEventPrinter() *eventPrinter {
	file, isFile := c.app.Stdout.(*os.File)
	p := &eventPrinter{
		app: c.app, json: c.json(), grouped: c.group != "", headers: c.showHeaders,
		terminal: isFile && term.IsTerminal(int(file.Fd())), warned: map[error]bool{},
	}
	// An application's properties file must not change the bytes that a script reads from a pipe.
	if _, inFile := c.chosenTarget.RegistryURL(c.registryURL); !inFile || p.json || p.terminal {
		p.decoder = c.decoder()
	}
	return p
}

// partitionEvent holds the fields that the record and eof events share.
type partitionEvent struct {
	Event     string `json:"event"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

type statsEvent struct {
	Event string          `json:"event"`
	Stats *consumer.Stats `json:"stats"`
}

func (p *eventPrinter) print(ctx context.Context, event consumer.Event) error {
	switch e := event.(type) {
	case *consumer.Record:
		return p.printRecord(ctx, e.Record)
	case *consumer.EOF:
		if p.json {
			return writeJSONLine(p.Stdout, struct {
				partitionEvent
				Offset int64 `json:"offset"`
			}{partitionEvent{"eof", e.Topic, e.Partition}, e.Offset})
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

func (p *eventPrinter) printRecord(ctx context.Context, r *kgo.Record) error {
	if p.json {
		return writeJSONLine(p.Stdout, struct {
			partitionEvent
			present.Record
		}{partitionEvent{"record", r.Topic, r.Partition}, present.NewRecord(r).Decoded(ctx, p.decoder)})
	}
	p.line = p.line[:0]
	if p.headers {
		p.line = append(append(p.line, present.HeaderLine(r)...), '\t')
	}
	if value := p.value(ctx, r); p.terminal {
		p.line = append(p.line, text.Safe(string(value))...)
	} else {
		p.line = append(p.line, value...)
	}
	p.line = append(p.line, '\n')
	_, err := p.Stdout.Write(p.line)
	return err
}

// value returns the decoded value, or else its bytes. It warns of each record that does not fit
// its schema, and once of a cause that is common to many.
func (p *eventPrinter) value(ctx context.Context, r *kgo.Record) []byte {
	decoded := p.decoder.Value(ctx, r)
	if decoded.Err == nil && decoded.JSON != nil {
		return decoded.JSON
	}
	for _, common := range []error{decode.ErrNoSchemaID, decode.ErrUnavailable} {
		if errors.Is(decoded.Err, common) {
			if !p.warned[common] {
				p.warnf("offset %d of %s:%d, and any like it, is printed as it is: %v", r.Offset, r.Topic, r.Partition, decoded.Err)
			}
			p.warned[common] = true
			return r.Value
		}
	}
	if decoded.Err != nil {
		p.warnf("offset %d of %s:%d is printed as it is: %v", r.Offset, r.Topic, r.Partition, decoded.Err)
	}
	return r.Value
}
