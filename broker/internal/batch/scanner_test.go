package batch

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func encodeRecord(r kmsg.Record) []byte {
	r.Length = int32(len(r.AppendTo(nil)) - 1)
	return r.AppendTo(nil)
}

var sampleRecords = [][]byte{
	encodeRecord(kmsg.Record{}),
	encodeRecord(kmsg.Record{TimestampDelta64: math.MinInt64, OffsetDelta: math.MaxInt32, Key: []byte{}, Value: make([]byte, 70)}),
	encodeRecord(kmsg.Record{TimestampDelta64: -1, OffsetDelta: 300, Key: []byte("k"), Headers: []kmsg.Header{{Key: "a", Value: []byte("b")}, {}}}),
}

// scanLikeAClient fails if the scanner accepts a record that franz-go cannot read, or reads otherwise.
func scanLikeAClient(t *testing.T, data []byte) (accepted bool) {
	s := scanner{data: data, claimed: 1}
	if !s.next() || s.err() != nil {
		return false
	}
	var want kmsg.Record
	if err := want.ReadFrom(data); err != nil {
		t.Fatalf("% x is accepted, and franz-go says: %v", data, err)
	}
	got := []any{s.timestampDelta, s.offsetDelta, s.key.in(data), s.value.in(data)}
	if !reflect.DeepEqual(got, []any{want.TimestampDelta64, int64(want.OffsetDelta), want.Key, want.Value}) {
		t.Fatalf("% x gives %v, and franz-go reads %+v", data, got, want)
	}
	return true
}

func TestScannerAgreesWithAClientOnEveryChangedByte(t *testing.T) {
	for _, record := range sampleRecords {
		if !scanLikeAClient(t, record) {
			t.Errorf("% x is refused", record)
		}
		for at := range record {
			if scanLikeAClient(t, record[:at]) {
				t.Errorf("% x is accepted, though it is cut short", record[:at])
			}
			changed := bytes.Clone(record)
			for value := range 256 {
				changed[at] = byte(value)
				scanLikeAClient(t, changed)
			}
		}
	}
}

func TestScannerRefusesWhatKafkaDoes(t *testing.T) {
	for name, body := range map[string][]byte{
		"an offset of six bytes":      {0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0},
		"a key of length -2":          {0, 0, 0, 3, 1, 0},
		"a header with a null name":   {0, 0, 0, 1, 1, 2, 1, 1},
		"a negative count of headers": {0, 0, 0, 1, 1, 1},
		"fewer headers than claimed":  {0, 0, 0, 1, 1, 4, 0, 1},
		"a byte after the headers":    {0, 0, 0, 1, 1, 0, 0},
	} {
		if s := (scanner{data: append([]byte{byte(2 * len(body))}, body...), claimed: 1}); s.next() || s.err() == nil {
			t.Errorf("a record with %s is accepted", name)
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, record := range sampleRecords {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, data []byte) { scanLikeAClient(t, data) })
}
