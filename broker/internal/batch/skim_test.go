package batch

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ordinary ends with a record that only gives the others their three bytes of room.
var ordinary = []kmsg.Record{
	{TimestampDelta64: 5, Key: []byte{}},
	{TimestampDelta64: -3, Key: []byte("k"), Value: []byte{}, Headers: []kmsg.Header{{Key: "a", Value: []byte("b")}, {}}},
	{TimestampDelta64: 9000, Key: []byte("k"), Value: make([]byte, 70)},
	{TimestampDelta64: 100, Key: []byte("k"), Value: []byte("v")},
	{Key: []byte("k")},
}

func encodeInOrder(records []kmsg.Record) (data []byte) {
	for i, r := range records {
		r.OffsetDelta = int32(i)
		data = append(data, encodeRecord(r)...)
	}
	return data
}

func checkBothWays(t *testing.T, records scanner, rules Rules, base, now int64) {
	got, gotErr := rules.checkAll(records, base, now)
	want, wantErr := rules.checkEach(records, base, now)
	if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || wantErr == nil && got != want {
		t.Fatalf("% x from time %d under %+v:\nskimming gives %d, %v\nand scanning %d, %v", records.data, base, rules, got, gotErr, want, wantErr)
	}
}

func TestSkimPassesOverOrdinaryRecords(t *testing.T) {
	s := scanner{data: encodeInOrder(ordinary), claimed: 5}
	if earliest, latest := s.skim(true); s.found != 4 || earliest != -3 || latest != 9000 {
		t.Errorf("skimmed %d records, from %d to %d", s.found, earliest, latest)
	}
	s = scanner{data: encodeInOrder(make([]kmsg.Record, 20_000)), claimed: 20_000}
	if s.skim(false); s.found != 19_999 {
		t.Errorf("skimmed %d of 20,000 records", s.found)
	}
}

func TestSkimmingChangesNoVerdictOnAnyChangedByte(t *testing.T) {
	data := encodeInOrder(ordinary)
	strict := Rules{NeedsKey: true, MaxPastMillis: 10, MaxFutureMillis: 10_000}
	for at := range data {
		checkBothWays(t, scanner{data: data[:at], claimed: 5}, anything, 1000, 1000)
		changed := bytes.Clone(data)
		for value := range 256 {
			changed[at] = byte(value)
			checkBothWays(t, scanner{data: changed, claimed: 5}, anything, 1000, 1000)
			checkBothWays(t, scanner{data: changed, claimed: 5}, strict, 1000, 1000)
		}
	}
	for claimed := range int32(7) {
		checkBothWays(t, scanner{data: data, claimed: claimed}, anything, 1000, 1000)
	}
}

// A size of -2 must not pass for 1, which is what halving its zigzag form gives.
func TestSkimmingChangesNoVerdictOnNegativeSizes(t *testing.T) {
	last := encodeRecord(kmsg.Record{OffsetDelta: 1})
	for _, body := range [][]byte{
		{0, 0, 0, 3, 'k', 1, 0},
		{0, 0, 0, 1, 3, 'v', 0},
		{0, 0, 0, 1, 1, 2, 3, 'n', 1},
		{0, 0, 0, 1, 1, 2, 1, 1},
		{0, 0, 0, 1, 1, 2, 0, 3, 'v'},
	} {
		data := append(append([]byte{byte(2 * len(body))}, body...), last...)
		checkBothWays(t, scanner{data: data, claimed: 2}, anything, 1000, 1000)
	}
}

// A header's value is the one field that no number follows, so nothing else would show that it is cut.
func TestSkimmingChangesNoVerdictOnACutHeaderValue(t *testing.T) {
	data := encodeRecord(kmsg.Record{Headers: []kmsg.Header{{Key: "a", Value: []byte("long value")}}})
	checkBothWays(t, scanner{data: data[:len(data)-1], claimed: 1}, anything, 1000, 1000)
}

func TestSkimmingChangesNoVerdictAtTheEdgesOfTime(t *testing.T) {
	records := scanner{data: encodeInOrder(ordinary), claimed: 5}
	edges := []int64{math.MinInt64, math.MinInt64 + 2, -9001, -6, -1, 0, 2, 3, 4, 9000, math.MaxInt64 - 50, math.MaxInt64}
	limits := []int64{0, 2, 3, 8999, 9000, math.MaxInt64}
	for _, base := range edges {
		for _, now := range []int64{0, 3, 5, 102, 9000} {
			for _, past := range limits {
				for _, future := range limits {
					checkBothWays(t, records, Rules{MaxPastMillis: past, MaxFutureMillis: future}, base, now)
				}
			}
		}
	}
}

func FuzzSkim(f *testing.F) {
	f.Add(encodeInOrder(ordinary), int32(5), false, int64(1000), int64(1000), int64(10), int64(10_000))
	f.Fuzz(func(t *testing.T, data []byte, claimed int32, needsKey bool, base, now, past, future int64) {
		rules := Rules{NeedsKey: needsKey, MaxPastMillis: past, MaxFutureMillis: future}
		checkBothWays(t, scanner{data: data, claimed: claimed}, rules, base, now&math.MaxInt64)
	})
}
