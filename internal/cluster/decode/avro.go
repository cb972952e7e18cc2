package decode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/twmb/avro"

	"example.com/tidemark/internal/text"
)

func compileAvro(root string, references []reference) (func([]byte) (json.RawMessage, error), error) {
	// The registry has accepted the names, and the library would give these types a zone that they lack.
	options := []avro.SchemaOpt{
		avro.WithLaxNames(nil),
		timeType("date", time.DateOnly, func(days int32) time.Time { return time.Unix(int64(days)*24*60*60, 0) }),
		timeType("local-timestamp-millis", localTime, time.UnixMilli),
		timeType("local-timestamp-micros", localTime, time.UnixMicro),
		timeType("local-timestamp-nanos", localTime, func(nanos int64) time.Time { return time.Unix(0, nanos) }),
	}
	var cache avro.SchemaCache
	parsed := map[string]bool{}
	for _, ref := range references {
		if parsed[ref.text] {
			continue
		}
		if _, err := cache.Parse(ref.text, options...); err != nil {
			return nil, fmt.Errorf("%s: %w", ref.name, err)
		}
		parsed[ref.text] = true
	}
	s, err := cache.Parse(root, options...)
	if err != nil {
		return nil, err
	}
	// Confluent's serializers write a schema of plain bytes with no length.
	if string(s.Canonical()) == `"bytes"` {
		return func(body []byte) (json.RawMessage, error) { return marshal(body) }, nil
	}
	return func(body []byte) (json.RawMessage, error) {
		var value any
		rest, err := s.Decode(body, &value)
		if err != nil {
			return nil, err
		}
		document, err := marshal(plain(value))
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("%s left over at its end", text.Plural(len(rest), "byte"))
		}
		return document, err
	}, nil
}

const localTime = "2006-01-02T15:04:05.999999999"

func timeType[N int32 | int64](logicalType, layout string, instant func(N) time.Time) avro.SchemaOpt {
	return avro.WithCustomType(avro.NewCustomType(logicalType, nil, func(n N, _ *avro.SchemaNode) (string, error) {
		return instant(n).UTC().Format(layout), nil
	}))
}

// plain replaces what JSON cannot hold, or would hold unreadably. Avro's own JSON would
// show a decimal as bytes, and a time as a number.
func plain(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, field := range v {
			v[key] = plain(field)
		}
	case []any:
		for i, item := range v {
			v[i] = plain(item)
		}
	case float32:
		if special, ok := plain(float64(v)).(string); ok {
			return special
		}
	case float64:
		switch {
		case math.IsNaN(v):
			return "NaN"
		case math.IsInf(v, 1):
			return "Infinity"
		case math.IsInf(v, -1):
			return "-Infinity"
		}
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return json.Number(v.FloatString(digits))
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case time.Duration: // a time of day
		return time.Time{}.Add(v).Format("15:04:05.999999")
	case avro.Duration:
		return v.String()
	case [16]byte:
		return uuidText(v)
	}
	return value
}

// marshal leaves <, > and & as they are, so that they can be searched for.
func marshal(value any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}
