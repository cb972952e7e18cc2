package decode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"example.com/tidemark/internal/connect"
	"example.com/tidemark/internal/text"
)

const (
	// requestTimeout is for one request to one of the registry's URLs.
	requestTimeout = 5 * time.Second
	// retryAfter is how long a failure is remembered, so that not every record waits for it.
	retryAfter = 30 * time.Second
	maxSchemas = 10_000
	// maxMisses keeps binary data that only looks framed from costing a request a record.
	maxMisses     = 200
	maxReferences = 1000
)

// ErrUnavailable says that the fault is not the record's: its schema could not be had.
var ErrUnavailable = errors.New("the schema registry cannot be used")

// Decoder remembers the schemas that it has read. It is safe for concurrent use,
// and a nil Decoder decodes nothing.
type Decoder struct {
	client *sr.Client
	redact func(string) string
	now    func() time.Time

	schemas sync.Map // of schemaKey to *schema
	// turn is held to ask the registry, and guards the rest.
	turn     chan struct{}
	known    int
	misses   map[schemaKey]error
	outage   error
	failedAt time.Time // of the oldest miss, or of the outage
}

type schema struct {
	name   string
	decode func(body []byte) (json.RawMessage, error)
}

// New returns a decoder, or nil if registry is. It asks for a schema only once a record needs it.
func New(registry *connect.Registry, now func() time.Time) (*Decoder, error) {
	if registry == nil {
		return nil, nil
	}
	httpClient := *registry.Client
	httpClient.Timeout = requestTimeout
	client, err := sr.NewClient(sr.URLs(registry.URLs...), sr.HTTPClient(&httpClient), sr.UserAgent("tidemark"))
	if err != nil {
		return nil, err
	}
	return &Decoder{client: client, redact: registry.Redact, now: now, turn: make(chan struct{}, 1), misses: map[schemaKey]error{}}, nil
}

func (d *Decoder) schema(ctx context.Context, key schemaKey) (*schema, error) {
	if s, ok := d.schemas.Load(key); ok {
		return s.(*schema), nil
	}
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, context.Cause(ctx))
	}
	if s, ok := d.schemas.Load(key); ok {
		return s.(*schema), nil
	}
	if err := d.recentFailure(key); err != nil {
		return nil, err
	}
	s, err := d.load(ctx, key)
	switch {
	case err == nil:
		if d.known++; d.known > maxSchemas {
			d.schemas.Clear()
			d.known = 1
		}
		d.schemas.Store(key, s)
	case ctx.Err() != nil: // The next caller may have more time.
		err = fmt.Errorf("%w: %w", ErrUnavailable, context.Cause(ctx))
	case errors.Is(err, ErrUnavailable):
		d.outage, d.failedAt = err, d.now()
	default:
		if len(d.misses) == 0 {
			d.failedAt = d.now()
		}
		d.misses[key] = err
	}
	return s, err
}

func (d *Decoder) recentFailure(key schemaKey) error {
	if d.now().Sub(d.failedAt).Abs() >= retryAfter {
		d.outage = nil
		clear(d.misses)
	}
	if err := d.misses[key]; err != nil {
		return err
	}
	if len(d.misses) >= maxMisses {
		return fmt.Errorf("%w: it lacks %d other schema ids, and is not asked for more just now", ErrUnavailable, maxMisses)
	}
	return d.outage
}

func (d *Decoder) load(ctx context.Context, key schemaKey) (*schema, error) {
	root, err := compilable(ctx, func(ctx context.Context) (sr.Schema, error) { return d.fetch(ctx, key) })
	if err != nil {
		return nil, d.explain(key.String(), err)
	}
	if root.Type == sr.TypeJSON {
		return &schema{name: "JSON Schema, " + key.String(), decode: decodeJSON}, nil
	}
	var references []reference
	if err := d.addReferences(ctx, root, map[sr.SchemaReference]bool{}, &references); err != nil {
		return nil, err
	}
	s := &schema{name: "Avro, " + key.String()}
	if root.Type == sr.TypeProtobuf {
		s.name = "Protobuf, " + key.String()
		s.decode, err = compileProtobuf(ctx, root.Schema, references)
	} else {
		s.decode, err = compileAvro(root.Schema, references)
	}
	if err != nil {
		return nil, fmt.Errorf("its schema (%s) cannot be read: %w", s.name, err)
	}
	return s, nil
}

func (d *Decoder) fetch(ctx context.Context, key schemaKey) (sr.Schema, error) {
	if key.id > 0 {
		return d.client.SchemaByID(ctx, int(key.id))
	}
	s, err := d.client.SchemaByGUID(ctx, uuidText(key.guid))
	return s.Schema, err
}

// compilable fetches a schema, even one that was deleted since its records were written.
// Confluent's registry may write out a Protobuf map's entry type, which is not valid source;
// it is then asked for the descriptor.
func compilable(ctx context.Context, fetch func(context.Context) (sr.Schema, error)) (sr.Schema, error) {
	s, err := fetch(sr.WithParams(ctx, sr.ShowDeleted))
	if err == nil && s.Type == sr.TypeProtobuf && strings.Contains(s.Schema, "map_entry") {
		return fetch(sr.WithParams(ctx, sr.ShowDeleted, sr.Format("serialized")))
	}
	return s, err
}

// reference is a schema that another uses under a name.
type reference struct{ name, text string }

// addReferences appends each schema that s needs once, after those that it needs in turn.
func (d *Decoder) addReferences(ctx context.Context, s sr.Schema, seen map[sr.SchemaReference]bool, out *[]reference) error {
	for _, ref := range s.References {
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences {
			return fmt.Errorf("its schema has more than %d references", maxReferences)
		}
		used, err := compilable(ctx, func(ctx context.Context) (sr.Schema, error) {
			version, err := d.client.SchemaByVersion(ctx, ref.Subject, ref.Version)
			return version.Schema, err
		})
		if err != nil {
			return d.explain(fmt.Sprintf("version %d of subject %q, to which its schema refers", ref.Version, ref.Subject), err)
		}
		if err := d.addReferences(ctx, used, seen, out); err != nil {
			return err
		}
		*out = append(*out, reference{ref.Name, used.Schema})
	}
	return nil
}

// explain tells a schema that is missing or forbidden from a registry that fails.
func (d *Decoder) explain(wanted string, err error) error {
	const longest = 200
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		switch said := text.Shorten(text.Safe(d.redact(refusal.Error())), longest); {
		case refusal.StatusCode == http.StatusNotFound && refusal.ErrorCode > 40400:
			return fmt.Errorf("the schema registry has no %s", wanted)
		case refusal.StatusCode == http.StatusForbidden:
			return fmt.Errorf("the schema registry forbids reading %s: %s", wanted, said)
		case refusal.StatusCode == http.StatusUnauthorized:
			return fmt.Errorf("%w: it refuses the login (401); see basic.auth.user.info and bearer.auth.token", ErrUnavailable)
		default:
			return fmt.Errorf("%w: %s answers %d: %s", ErrUnavailable, refusal.URL, refusal.StatusCode, said)
		}
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if err = failure.Err; failure.Timeout() {
			err = fmt.Errorf("no answer within %s", requestTimeout)
		}
		host, _, _ := strings.Cut(failure.URL, "/schemas/")
		err = fmt.Errorf("%s: %w", host, err)
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, d.redact(err.Error()))
}
