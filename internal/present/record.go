package present

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/text/verbatim"
)

// How much of a key, value or header Text shows. JSON has all of it.
const (
	shownText   = 4096
	shownBinary = 256
)

// Record is the view of a Kafka record: its fields are the JSON, and Text is for people.
// The zero value stands for no record, and has only nulls.
type Record struct {
	Offset        *int64           `json:"offset"`
	Timestamp     *time.Time       `json:"timestamp"`
	Key           *verbatim.String `json:"key"`
	KeySchemaID   *int32           `json:"key_schema_id,omitempty"`
	Value         *verbatim.String `json:"value"`
	ValueSchemaID *int32           `json:"value_schema_id,omitempty"`
	Headers       []Header         `json:"headers"`

	record *kgo.Record
}

// Header is one of a record's headers.
type Header struct {
	Key   verbatim.String  `json:"key"`
	Value *verbatim.String `json:"value"`
}

// NewRecord returns the view of r. A timestamp that is unset, or that JSON cannot hold, is null.
func NewRecord(r *kgo.Record) Record {
	v := Record{
		Offset: &r.Offset, Headers: []Header{}, record: r,
		Key: verbatimOrNull(r.Key), KeySchemaID: schemaID(r.Key),
		Value: verbatimOrNull(r.Value), ValueSchemaID: schemaID(r.Value),
	}
	if at := cluster.RecordTime(r.Timestamp).UTC(); !at.IsZero() && at.Year() <= 9999 {
		v.Timestamp = &at
	}
	for _, h := range r.Headers {
		v.Headers = append(v.Headers, Header{Key: verbatim.String(h.Key), Value: verbatimOrNull(h.Value)})
	}
	return v
}

func verbatimOrNull(b []byte) *verbatim.String {
	if b == nil {
		return nil
	}
	return new(verbatim.String(b))
}

// schemaID recognises Confluent's framing: a zero byte, then the id in four.
func schemaID(data []byte) *int32 {
	if len(data) < 5 || data[0] != 0 {
		return nil
	}
	if id := int32(binary.BigEndian.Uint32(data[1:])); id > 0 {
		return &id
	}
	return nil
}

// Text returns the record as labelled lines, with nothing that a terminal would act on.
func (v Record) Text(now time.Time) string {
	when := "none"
	if cluster.TimeOverflowed(v.record.Timestamp) {
		when = "not a usable time: it is too large to be in milliseconds"
	}
	if v.Timestamp != nil {
		when = v.Timestamp.Format("2006-01-02T15:04:05.000Z07:00")
		if age := now.Sub(*v.Timestamp); age >= 0 {
			when += " (" + text.Duration(age) + " ago)"
		} else {
			when += " (in the future)"
		}
	}
	var out strings.Builder
	text.WriteField(&out, "Offset", strconv.FormatInt(*v.Offset, 10))
	text.WriteField(&out, "Time", when)
	text.WriteField(&out, "Key", showBytes(v.record.Key, v.KeySchemaID)...)
	for _, h := range v.record.Headers {
		lines := showBytes(h.Value, nil)
		lines[0] = text.Safe(h.Key) + ": " + lines[0]
		text.WriteField(&out, "Header", lines...)
	}
	text.WriteField(&out, "Value", showBytes(v.record.Value, v.ValueSchemaID)...)
	return out.String()
}

// showBytes returns text as safe lines, and anything else as a hex dump.
func showBytes(data []byte, schema *int32) []string {
	switch {
	case data == nil:
		return []string{"(null)"}
	case len(data) == 0:
		return []string{"(empty)"}
	}
	var lines []string
	shown := shownText
	if utf8.Valid(data) && !strings.ContainsRune(string(data), 0) {
		lines = strings.Split(text.SafeLines(strings.ToValidUTF8(string(data[:min(len(data), shown)]), "")), "\n")
	} else {
		shown = shownBinary
		what := "binary, " + text.Plural(len(data), "byte")
		if schema != nil {
			what += fmt.Sprintf(", framed as with Confluent schema id %d", *schema)
		}
		lines = append([]string{"(" + what + ")"}, hexLines(data[:min(len(data), shown)])...)
	}
	if len(data) > shown {
		lines = append(lines, fmt.Sprintf("(and %s more; -o json has all)", text.Plural(len(data)-shown, "byte")))
	}
	return lines
}

// hexLines is hex.Dump without its column of positions, to fit 80 columns.
func hexLines(data []byte) []string {
	var lines []string
	for line := range strings.Lines(hex.Dump(data)) {
		lines = append(lines, strings.TrimSuffix(line[len("00000000  "):], "\n"))
	}
	return lines
}
