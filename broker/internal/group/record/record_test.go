package record

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type raw struct{ key, value []byte }

func kafkasRecords(tb testing.TB) (records []raw) {
	text, err := os.ReadFile("testdata/kafka-4.4.0.hex")
	if err != nil {
		tb.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); fields[0] != "#" {
			records = append(records, raw{unhex(tb, fields[0]), unhex(tb, fields[1])})
		}
	}
	return records
}

func unhex(tb testing.TB, s string) []byte {
	if s == "-" {
		return nil
	}
	b, err := hex.DecodeString(s)
	if err != nil {
		tb.Fatal(err)
	}
	return b
}

func decode(tb testing.TB, r raw) Record {
	tb.Helper()
	decoded, err := Decode(r.key, r.value)
	if err != nil {
		tb.Fatalf("%x %x: %v", r.key, r.value, err)
	}
	return decoded
}

func encode(tb testing.TB, r Record) raw {
	tb.Helper()
	_, key, value, err := r.Append([]byte("what came before"))
	if err != nil {
		tb.Fatal(err)
	}
	return raw{key, value}
}

func TestKafkasRecordsAreReadWithTheirMeaning(t *testing.T) {
	records := kafkasRecords(t)
	orders := [16]byte(unhex(t, "374f376e25634c74bd1ebd56547ea4f1"))
	first, second := Partition{orders, 0}, Partition{orders, 1}
	for i, want := range map[int]Record{
		1: {Key{KindMember, "new", "a", 0}, &Member{
			InstanceID: new("one"), RackID: new("rack"), ClientID: "kgo", ClientHost: "/127.0.0.1",
			Topics: []string{"orders"}, RebalanceMillis: 300_000, Assignor: new("range"),
		}},
		2:  {Key{KindEpoch, "new", "", 0}, &Epoch{2, 0x6a7b9138970d6f79}},
		3:  {Key{KindTarget, "new", "a", 0}, &Target{[]Partition{first, second}}},
		4:  {Key{KindTargetEpoch, "new", "", 0}, &TargetEpoch{2, 0x1a2ab9f51da}},
		12: {Key{KindRegex, "new", "ord.*", 0}, &Regex{[]string{"orders"}, 0x1a2ab9f57fc}},
		15: {Key{KindCurrent, "new", "a", 0}, &Current{2, 2, Revoking, Held{first: 2}, Held{second: 2}}},
		16: {Key: Key{KindCurrent, "new", "b", 0}},
		21: {Key{KindOffset, "reset", "orders", 1}, &kmsg.OffsetCommitValue{
			Version: 4, LeaderEpoch: -1, CommitTimestamp: 0x1a2ab9f62fb, ExpireTimestamp: -1, TopicID: orders,
		}},
	} {
		if diff := cmp.Diff(want, decode(t, records[i]), cmp.AllowUnexported(kmsg.Tags{})); diff != "" {
			t.Errorf("record %d (-want +got):\n%s", i, diff)
		}
	}
}

func TestKafkasRecordsAreWrittenBackByteForByte(t *testing.T) {
	for _, want := range kafkasRecords(t) {
		r := decode(t, want)
		if _, ok := r.Value.(*Regex); ok {
			want.value[len(want.value)-10] = 0 // the offset in Kafka's metadata log
		}
		if diff := cmp.Diff(want, encode(t, r), cmp.AllowUnexported(raw{})); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", r.Key, diff)
		}
	}
}

func TestRecordsThatAreCutShortOrNewerAreRefused(t *testing.T) {
	refused := func(key, value []byte, want string) {
		t.Helper()
		if _, err := Decode(key, value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%x %x: got %v, want an error with %q", key, value, err, want)
		}
	}
	for _, r := range kafkasRecords(t) {
		for n := range r.key {
			refused(r.key[:n], r.value, "cut short")
		}
		for n := range r.value {
			refused(r.key, r.value[:n], "malformed")
		}
		refused(r.key, []byte{0, 5}, "has version 5")
	}
	refused([]byte{0, 99, 0, 1, 'g'}, nil, "unknown kind of group record 99")
}

func TestStringsThatWouldOverflowTheirLengthAreRefused(t *testing.T) {
	long := strings.Repeat("x", MaxString+1)
	for i, r := range []Record{
		{Key: Key{Kind: KindEpoch, Group: long}},
		{Key: Key{Kind: KindRegex, Name: long}},
		{Key{Kind: KindOffset}, &kmsg.OffsetCommitValue{Metadata: long}},
		{Key{Kind: KindClassic}, &kmsg.GroupMetadataValue{Members: []kmsg.GroupMetadataValueMember{{InstanceID: &long}}}},
	} {
		if _, _, _, err := r.Append(nil); !errors.Is(err, ErrTooLong) {
			t.Errorf("record %d: got %v", i, err)
		}
	}
}

// FuzzDecode checks that whatever is read can be written, and then stays as it is.
func FuzzDecode(f *testing.F) {
	for _, r := range kafkasRecords(f) {
		f.Add(r.key, r.value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		r, err := Decode(key, value)
		if err != nil || r.longestString() > MaxString {
			return
		}
		once := encode(t, r)
		if twice := encode(t, decode(t, once)); !bytes.Equal(once.key, twice.key) || !bytes.Equal(once.value, twice.value) {
			t.Fatalf("%x became %x", once, twice)
		}
	})
}
