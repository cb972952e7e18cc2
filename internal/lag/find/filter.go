package find

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster/decode"
)

// Filter matches a record that meets all its conditions.
type Filter struct {
	// Key, unless nil, is the whole key: its bytes, or decoded.
	Key []byte
	// Headers must each be present, with these bytes.
	Headers []kgo.RecordHeader
	// Contains must each occur in the key, the value or a header's value: in its bytes, or decoded.
	Contains [][]byte
}

type verdict struct {
	matches bool
	// undecoded is set if the record might match once decoded. With no registry it has no cause.
	undecoded bool
	cause     error
}

// test decodes only where the bytes alone do not match.
func (f *Filter) test(ctx context.Context, decoder *decode.Decoder, r *kgo.Record) verdict {
	for _, want := range f.Headers {
		if !slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == want.Key && bytes.Equal(h.Value, want.Value) }) {
			return verdict{}
		}
	}
	if f.Key != nil && (r.Key == nil || !bytes.Equal(r.Key, f.Key)) {
		if !decode.KeyEncoded(r) {
			return verdict{}
		}
		if key := decoder.Key(ctx, r); !isKey(key.JSON, f.Key) {
			return verdict{undecoded: key.JSON == nil, cause: key.Err}
		}
	}
	var key, value decode.Result
	decoded := false
	for _, text := range f.Contains {
		if bytes.Contains(r.Value, text) || bytes.Contains(r.Key, text) ||
			slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return bytes.Contains(h.Value, text) }) {
			continue
		}
		if !decode.KeyEncoded(r) && !decode.ValueEncoded(r) {
			return verdict{}
		}
		if !decoded {
			key, value, decoded = decoder.Key(ctx, r), decoder.Value(ctx, r), true
		}
		if !bytes.Contains(key.JSON, text) && !bytes.Contains(value.JSON, text) {
			if errors.Is(value.Err, decode.ErrNoSchemaID) {
				value.Err = nil
			}
			cause := graver(value.Err, key.Err)
			return verdict{undecoded: decoder == nil || cause != nil, cause: cause}
		}
	}
	return verdict{matches: true}
}

// isKey takes a string without its quotes too.
func isKey(decoded json.RawMessage, want []byte) bool {
	var text string
	return decoded != nil && (bytes.Equal(decoded, want) || decoded[0] == '"' && json.Unmarshal(decoded, &text) == nil && text == string(want))
}
