package cli

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/verbatim"
)

// How much of a key, value or header a terminal is shown. JSON has all of it.
const (
	shownText   = 4096
	shownBinary = 256
)

// parsePartition reads the "topic:partition" of a --topic flag.
func parsePartition(arg string) (cluster.Partition, error) {
	p, ok := cluster.ParsePartition(arg)
	if !ok {
		return cluster.Partition{}, usageErrorf("--topic must name one partition, as in orders:0; got %q", arg)
	}
	return p, nil
}

// checkTopicNames is for --topic flags that take whole topics.
func checkTopicNames(topics []string) error {
	for _, topic := range topics {
		if topic == "" || strings.Contains(topic, ":") {
			return usageErrorf("--topic takes a topic's name here, without partitions; got %q", topic)
		}
	}
	return nil
}

// recordView is a record as JSON shows it.
type recordView struct {
	Offset        *int64           `json:"offset"`
	Timestamp     *time.Time       `json:"timestamp"`
	Key           *verbatim.String `json:"key"`
	KeySchemaID   *int32           `json:"key_schema_id,omitempty"`
	Value         *verbatim.String `json:"value"`
	ValueSchemaID *int32           `json:"value_schema_id,omitempty"`
	Headers       []headerView     `json:"headers"`

	record *kgo.Record
}

type headerView struct {
	Key   verbatim.String  `json:"key"`
	Value *verbatim.String `json:"value"`
}

func newRecordView(r *kgo.Record) recordView {
	v := recordView{
		Offset: &r.Offset, Headers: []headerView{}, record: r,
		Key: verbatimOrNull(r.Key), KeySchemaID: schemaID(r.Key),
		Value: verbatimOrNull(r.Value), ValueSchemaID: schemaID(r.Value),
	}
	if at := cluster.RecordTime(r.Timestamp).UTC(); !at.IsZero() && at.Year() <= 9999 {
		v.Timestamp = &at
	}
	for _, h := range r.Headers {
		v.Headers = append(v.Headers, headerView{Key: verbatim.String(h.Key), Value: verbatimOrNull(h.Value)})
	}
	return v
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

// write shows the record to a person.
func (v recordView) write(w io.Writer, now time.Time) {
	when := "none"
	if v.Timestamp != nil {
		when = v.Timestamp.Format("2006-01-02T15:04:05.000Z07:00")
		if age := now.Sub(*v.Timestamp); age >= 0 {
			when += " (" + text.Duration(age) + " ago)"
		} else {
			when += " (in the future)"
		}
	}
	writeField(w, "Offset", strconv.FormatInt(*v.Offset, 10))
	writeField(w, "Time", when)
	writeField(w, "Key", showBytes(v.record.Key, v.KeySchemaID)...)
	for _, h := range v.record.Headers {
		lines := showBytes(h.Value, nil)
		lines[0] = text.Safe(h.Key) + ": " + lines[0]
		writeField(w, "Header", lines...)
	}
	writeField(w, "Value", showBytes(v.record.Value, v.ValueSchemaID)...)
}

func writeField(w io.Writer, label string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(w, "%-10s %s\n", label, line)
		label = ""
	}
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
