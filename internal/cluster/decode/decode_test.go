package decode_test

import (
	"context"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"example.com/tidemark/internal/cluster/decode"
	"example.com/tidemark/internal/connect"
)

func framed(id int, body string) *kgo.Record {
	return &kgo.Record{Value: append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)}
}

func newDecoder(t testing.TB, now func() time.Time, address string, properties ...string) *decode.Decoder {
	t.Helper()
	registry, err := (&connect.Target{Sources: connect.Sources{Overrides: properties}}).Registry(address)
	if err != nil {
		t.Fatal(err)
	}
	d, err := decode.New(registry, now)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func seeded(t testing.TB) *decode.Decoder {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	refer := func(name string, id int) []sr.SchemaReference {
		return []sr.SchemaReference{{Name: name, Subject: fmt.Sprint("s", id), Version: 1}}
	}
	for i, schema := range []sr.Schema{
		{Schema: `{"type":"record","name":"shop.Money","fields":[{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}]}`},
		{Schema: `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"note","type":["null","string"]},{"name":"total","type":"shop.Money"}]}`, References: refer("shop.Money", 1)},
		{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package shop; message Money { int32 cents = 1; }`},
		{Type: sr.TypeProtobuf, References: refer("money.proto", 3), Schema: `syntax = "proto3";
			import "money.proto"; import "confluent/meta.proto"; import "google/type/date.proto"; import "google/protobuf/any.proto";
			message Order { map<string, string> tags = 1; shop.Money total = 2 [(confluent.field_meta) = {doc: "net"}]; google.protobuf.Any extra = 3;
			                message Line { google.type.Date due = 1; int32 item_count = 2; } }`},
		{Type: sr.TypeJSON, Schema: `{}`},
		{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "absent.proto";`},
		{Schema: `{"type":"array","items":"null"}`},
		{Schema: `"float"`},
		{Schema: `{"type":"record","name":"Chain","fields":[{"name":"next","type":["null","Chain"]}]}`},
	} {
		registry.SeedSchema(fmt.Sprint("s", i+1), 1, i+1, schema)
	}
	return newDecoder(t, time.Now, registry.URL())
}

func TestDecode(t *testing.T) {
	d := seeded(t)
	const order = "\x54\x02\x06a<b\x04\x04\xd2"
	for _, test := range []struct {
		record    *kgo.Record
		json, err string
	}{
		{&kgo.Record{}, "", ""},
		{framed(2, order), `{"id":42,"note":"a<b","total":{"amount":12.34}}`, ""},
		{framed(2, order+"!"), `{"id":42,"note":"a<b","total":{"amount":12.34}}`, "1 byte left over"},
		{framed(2, order[:4]), "", "does not fit its schema (Avro, schema id 2)"},
		{&kgo.Record{Value: []byte(order), Headers: []kgo.RecordHeader{{Key: "__value_schema_id", Value: framed(2, "").Value}}}, `{"id":42,"note":"a<b","total":{"amount":12.34}}`, ""},
		{&kgo.Record{Value: []byte(order), Headers: []kgo.RecordHeader{{Key: "__value_schema_id", Value: []byte{1}}}}, "", "malformed"},
		{framed(8, "\x00\x00\xc0\x7f"), `"NaN"`, ""},
		{framed(7, "\xfe\xff\xff\xff\xff\xff\xff\x7f\x00"), "", "does not fit"},
		{framed(9, strings.Repeat("\x02", 1<<20)+"\x00"), "", "does not fit"},
		{framed(4, "\x00\x12\x02\x08\x07"), `{"tags":{},"total":{"cents":7}}`, ""},
		{framed(4, "\x04\x00\x00\x0a\x02\x10\x03"), `{"due":{"year":0,"month":3,"day":0},"item_count":0}`, ""},
		{framed(4, "\x00\x12\x02\x10\x07"), `{"tags":{},"total":{"cents":0}}`, "total has 2 bytes of unknown fields"},
		{framed(4, "\x00\x1a\x05\x0a\x03a/B"), `{"tags":{},"extra":{"@type":"a/B"}}`, "an Any holds a/B"},
		{framed(4, "\x02\x08"), "", "no message type at index [4]"},
		{framed(4, ""), "", "index of its message type is malformed"},
		{framed(5, `{ "n": 12345678901234567890 }`), `{"n":12345678901234567890}`, ""},
		{framed(5, `{"n":`), "", "unexpected end of JSON"},
		{framed(6, "\x00"), "", "imports absent.proto"},
		{framed(99, "x"), "", "the schema registry has no schema id 99"},
		{&kgo.Record{Value: []byte("plain")}, "", "does not start with a schema id"},
	} {
		got := d.Value(t.Context(), test.record)
		if string(got.JSON) != test.json || (got.Err == nil) != (test.err == "") || !strings.Contains(fmt.Sprint(got.Err), test.err) || errors.Is(got.Err, decode.ErrUnavailable) {
			t.Errorf("%.40q: got %.200s, %.200v; want %s, %q", test.record.Value, got.JSON, got.Err, test.json, test.err)
		}
	}
	if got := d.Key(t.Context(), &kgo.Record{Key: []byte("plain")}); got.Err != nil || got.JSON != nil {
		t.Errorf("a plain key gave %+v", got)
	}
}

func FuzzDecode(f *testing.F) {
	d := seeded(f)
	f.Add(uint8(1), "\x54\x02\x06a<b\x04\x04\xd2")
	f.Add(uint8(3), "\x04\x00\x00\x0a\x02\x10\x03")
	f.Fuzz(func(t *testing.T, id uint8, body string) {
		if got := d.Value(t.Context(), framed(1+int(id%9), body)); got.JSON == nil && got.Err == nil {
			t.Error("neither JSON nor a cause")
		}
	})
}

const stringSchema = `{"schema":"\"string\""}`

func TestAFailingRegistryIsAskedOnceInAWhile(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			http.Error(w, "upstream\x1b is down", http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, stringSchema)
	}))
	defer server.Close()
	now := time.Now()
	d := newDecoder(t, func() time.Time { return now }, server.URL)
	for id := range 3 {
		if err := d.Value(t.Context(), framed(1+id, "\x00")).Err; !errors.Is(err, decode.ErrUnavailable) || !strings.Contains(err.Error(), `502: upstream\x1b is down`) {
			t.Fatalf("got %v", err)
		}
	}
	now = now.Add(time.Minute)
	for range 3 {
		if got := d.Value(t.Context(), framed(1, "\x02x")); string(got.JSON) != `"x"` {
			t.Fatalf("got %+v", got)
		}
	}
	if requests.Load() != 2 {
		t.Errorf("%d requests, want 2", requests.Load())
	}
}

func TestAHungRegistryEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	if err := newDecoder(t, time.Now, server.URL).Value(ctx, framed(1, "")).Err; !errors.Is(err, decode.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestLoginAndTLS(t *testing.T) {
	var seen atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Header.Get("Authorization") + r.Header.Get("target-sr-cluster"))
		fmt.Fprint(w, stringSchema)
	}))
	defer server.Close()
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token":"issued","expires_in":600}`)
	}))
	defer issuer.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	const basic = "Basic YW5uOnA6dw==" // ann:p:w
	closed := httptest.NewServer(nil)
	closed.Close()
	for properties, want := range map[string]string{
		"basic.auth.credentials.source=USER_INFO basic.auth.user.info=ann:p:w":                                                                         basic,
		"schema.registry.basic.auth.user.info=ann:p:w":                                                                                                 basic,
		"basic.auth.credentials.source=SASL_INHERIT sasl.username=ann sasl.password=p:w":                                                               basic,
		"schema.registry.url=" + closed.URL + "," + strings.Replace(server.URL, "://", "://ann:p%3Aw@", 1):                                             basic,
		"bearer.auth.token=fixed bearer.auth.logical.cluster=lsrc-1":                                                                                   "Bearer fixedlsrc-1",
		"bearer.auth.credentials.source=OAUTHBEARER bearer.auth.client.id=a bearer.auth.client.secret=b bearer.auth.issuer.endpoint.url=" + issuer.URL: "Bearer issued",
	} {
		all := append([]string{"schema.registry.url=" + server.URL, "schema.registry.ssl.truststore.location=" + ca, "schema.registry.ssl.truststore.type=PEM"}, strings.Fields(properties)...)
		if got := newDecoder(t, time.Now, "", all...).Value(t.Context(), framed(1, "\x00")); got.Err != nil || seen.Load() != want {
			t.Errorf("%s: got %v, with the login %q", properties, got.Err, seen.Load())
		}
	}
	untrusted := newDecoder(t, time.Now, strings.Replace(server.URL, "://", "://ann:hunter2@", 1)).Value(t.Context(), framed(1, "\x00")).Err
	if said := fmt.Sprint(untrusted); !strings.Contains(said, "certificate") || strings.Contains(said, "hunter2") {
		t.Errorf("an untrusted registry gave %v", untrusted)
	}
}
