package cli_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestPeekShowsAnyRecordSafely(t *testing.T) {
	e := newEstate(t)
	framed := append([]byte{0, 0, 0, 0, 42, 0xff, 0x1b}, make([]byte, 293)...)
	e.check(e.client.ProduceSync(t.Context(),
		&kgo.Record{
			Topic: "orders", Key: []byte("k"), Value: []byte("größe\x1b[2J\nline two"), Timestamp: e.now.Add(-90 * time.Second),
			Headers: []kgo.RecordHeader{{Key: "trace\a", Value: []byte("abc")}, {Key: "flag"}},
		},
		&kgo.Record{Topic: "orders", Key: []byte{}, Value: framed},
	).FirstErr())
	peek := func(commit int64, flags ...string) string {
		e.commit("g", commit)
		return e.OK(t, append([]string{"group", "peek", "g", "--topic", "orders:0"}, flags...)...).Stdout
	}
	e.expectExactly(peek(0), `Group      g
Partition  orders:0
Committed  0
Offset     0
Time       `+e.now.Add(-90*time.Second).UTC().Format("2006-01-02T15:04:05")+`.000Z (1m30s ago)
Key        k
Header     trace\a: abc
Header     flag: (null)
Value      größe\x1b[2J
           line two
`)
	e.expectText(peek(1), "Key (empty)", "binary, 300 bytes, framed as with Confluent schema id 42", "00 00 00 00 2a ff 1b", "44 bytes more")
	var got struct {
		Value  struct{ Base64 []byte }
		Schema int `json:"value_schema_id"`
	}
	e.OK(t, "group", "peek", "g", "--topic", "orders:0", "-o", "json").Decode(t, &got)
	if !bytes.Equal(got.Value.Base64, framed) || got.Schema != 42 {
		t.Errorf("got %+v", got)
	}
	e.expectText(peek(2), "There is nothing to read.")
	e.expectText(peek(2, "-o", "json"), `"offset": null`)
	e.expectText(peek(9), "past the end of the log, at 2")
	e.check(e.fake.DeleteRecords("orders", 0, 1))
	e.expectText(peek(0), "Offset 1", "the oldest record that is left")
}

func TestPeekNamesWhatIsWrong(t *testing.T) {
	e := newEstate(t)
	e.produce(1, 1, 0)
	e.commit("g", 0)
	e.expectText(e.OK(t, "group", "peek", "g", "--topic", "orders:1").Stdout, "Committed -", "auto.offset.reset")
	e.expectText(e.Expect(t, 1, "group", "peek", "h", "--topic", "orders:1").Stderr, "does not exist")
	e.expectText(e.Expect(t, 1, "group", "peek", "g", "--topic", "orders:7").Stderr, "orders:7")
	for _, topic := range []string{"", "orders", "orders:-1", "orders:0,1", ":0"} {
		e.expectText(e.Expect(t, 2, "group", "peek", "g", "--topic", topic).Stderr, "as in orders:0")
	}
}
