package present

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/cluster/decode"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/text/verbatim"
)

// How much of a key, value or header Text shows. JSON has all of it.
const (
	shownText   = 4096
	shownBinary = 256
)

const decodePatience = 2 * time.Second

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

	// These are set only by Decoded.
	DecodedKey       json.RawMessage `json:"decoded_key,omitempty"`
	KeyDecodeError   string          `json:"key_decode_error,omitempty"`
	DecodedValue     json.RawMessage `json:"decoded_value,omitempty"`
	ValueDecodeError string          `json:"value_decode_error,omitempty"`

	record     *kgo.Record
	key, value decode.Result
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

// Decoded adds what the schemas make of the key and the value. A nil decoder adds nothing.
func (v Record) Decoded(ctx context.Context, decoder *decode.Decoder) Record {
	v.key, v.value = decoder.Key(ctx, v.record), decoder.Value(ctx, v.record)
	v.DecodedKey, v.DecodedValue = v.key.JSON, v.value.JSON
	if v.key.Err != nil {
		v.KeyDecodeError = v.key.Err.Error()
	}
	if v.value.Err != nil {
		v.ValueDecodeError = v.value.Err.Error()
	}
	return v
}

// DecodedInTime is Decoded for a record that stands in a group's way: a slow registry must not hold up its skip.
func (v Record) DecodedInTime(ctx context.Context, decoder *decode.Decoder) Record {
	ctx, cancel := context.WithTimeoutCause(ctx, decodePatience, fmt.Errorf("no answer within %s", decodePatience))
	defer cancel()
	return v.Decoded(ctx, decoder)
}

func verbatimOrNull(b []byte) *verbatim.String {
	if b == nil {
		return nil
	}
	return new(verbatim.String(b))
}

func schemaID(data []byte) *int32 {
	if id, framed := decode.SchemaID(data); framed {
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
	text.WriteField(&out, "Key", showDecoded(v.record.Key, v.key)...)
	for _, h := range v.record.Headers {
		lines := showBytes(h.Value, nil)
		lines[0] = text.Safe(h.Key) + ": " + lines[0]
		text.WriteField(&out, "Header", lines...)
	}
	text.WriteField(&out, "Value", showDecoded(v.record.Value, v.value)...)
	return out.String()
}

// HeaderLine returns a record's headers on one line, as name=value with commas between. A null value has no =.
func HeaderLine(r *kgo.Record) string {
	pairs := make([]string, len(r.Headers))
	for i, h := range r.Headers {
		if pairs[i] = text.Safe(h.Key); h.Value != nil {
			pairs[i] += "=" + text.Safe(string(h.Value))
		}
	}
	return strings.Join(pairs, ",")
}

// showDecoded returns the JSON, and if something is wrong with it, the cause and the bytes.
func showDecoded(data []byte, decoded decode.Result) (lines []string) {
	if decoded.JSON != nil {
		document := decoded.JSON
		// Indenting is for what is short enough to be shown.
		if indented := new(bytes.Buffer); len(document) <= shownText && json.Indent(indented, document, "", "  ") == nil {
			document = indented.Bytes()
		}
		lines = append([]string{"(" + decoded.Schema + ")"}, showBytes(document, nil)...)
	}
	if decoded.Err != nil {
		lines = append(lines, text.Safe("(not decoded: "+decoded.Err.Error()+")"))
	}
	if decoded.JSON == nil || decoded.Err != nil {
		lines = append(lines, showBytes(data, schemaID(data))...)
	}
	return lines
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
