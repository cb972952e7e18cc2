// Package decode turns keys and values that Confluent's serializers wrote into JSON,
// with the Avro, Protobuf and JSON schemas of a schema registry.
package decode

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

const keyHeader, valueHeader = "__key_schema_id", "__value_schema_id"

// ErrNoSchemaID says that data was not written for a registry.
var ErrNoSchemaID = errors.New("it does not start with a schema id")

// Result is a key or a value, decoded. It is zero if there is nothing to decode.
type Result struct {
	JSON json.RawMessage
	// Schema names the schema for people, as in "Avro, schema id 7".
	Schema string
	// Err says why there is no JSON, or what it leaves out.
	Err error
}

// Key decodes a record's key. Plain keys are usual beside encoded values, so one with no schema id is no error.
func (d *Decoder) Key(ctx context.Context, r *kgo.Record) Result {
	result := d.decode(ctx, r.Key, header(r, keyHeader))
	if errors.Is(result.Err, ErrNoSchemaID) {
		return Result{}
	}
	return result
}

// Value decodes a record's value.
func (d *Decoder) Value(ctx context.Context, r *kgo.Record) Result {
	return d.decode(ctx, r.Value, header(r, valueHeader))
}

// KeyEncoded reports whether a record's key names a schema.
func KeyEncoded(r *kgo.Record) bool {
	_, framed := SchemaID(r.Key)
	return framed || header(r, keyHeader) != nil
}

// ValueEncoded reports whether a record's value names a schema.
func ValueEncoded(r *kgo.Record) bool {
	_, framed := SchemaID(r.Value)
	return framed || header(r, valueHeader) != nil
}

// SchemaID recognises Confluent's framing: a zero byte, then the id in four.
func SchemaID(data []byte) (id int32, framed bool) {
	if len(data) < 5 || data[0] != 0 {
		return 0, false
	}
	id = int32(binary.BigEndian.Uint32(data[1:]))
	return id, id > 0
}

func header(r *kgo.Record, key string) []byte {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == key {
			return h.Value
		}
	}
	return nil
}

// schemaKey is a schema's id, or else its GUID.
type schemaKey struct {
	id   int32
	guid [16]byte
}

func uuidText(u [16]byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

func (k schemaKey) String() string {
	if k.id > 0 {
		return fmt.Sprint("schema id ", k.id)
	}
	return "schema " + uuidText(k.guid)
}

// unframe finds the schema of data. Newer serializers can move the whole prefix to a header,
// where it may be a one byte and a GUID.
func unframe(data, inHeader []byte) (key schemaKey, body []byte, err error) {
	if id, framed := SchemaID(data); framed && inHeader == nil {
		return schemaKey{id: id}, data[5:], nil
	}
	if id, framed := SchemaID(inHeader); framed {
		return schemaKey{id: id}, slices.Concat(inHeader[5:], data), nil
	}
	if len(inHeader) >= 17 && inHeader[0] == 1 {
		return schemaKey{guid: [16]byte(inHeader[1:])}, slices.Concat(inHeader[17:], data), nil
	}
	if inHeader != nil {
		return key, nil, errors.New("the header with its schema id is malformed")
	}
	return key, nil, ErrNoSchemaID
}

func (d *Decoder) decode(ctx context.Context, data, inHeader []byte) Result {
	if d == nil || data == nil {
		return Result{}
	}
	key, body, err := unframe(data, inHeader)
	if err != nil {
		return Result{Err: err}
	}
	s, err := d.schema(ctx, key)
	if err != nil {
		return Result{Err: err}
	}
	result := Result{Schema: s.name}
	if result.JSON, err = s.decode(body); err != nil {
		result.Err = fmt.Errorf("it does not fit its schema (%s): %w", s.name, err)
	}
	return result
}

// decodeJSON checks the syntax alone, as Confluent's deserializer does by default.
func decodeJSON(body []byte) (json.RawMessage, error) {
	if !utf8.Valid(body) {
		return nil, errors.New("it is not UTF-8")
	}
	if !json.Valid(body) {
		return nil, json.Unmarshal(body, new(any))
	}
	return compact(body)
}

func compact(document []byte) (json.RawMessage, error) {
	var out bytes.Buffer
	if err := json.Compact(&out, document); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
