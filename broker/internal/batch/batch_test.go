package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/refuse"
)

var anything = Rules{MaxBytes: 1 << 20, MaxInflatedBytes: 1 << 20, MaxPastMillis: math.MaxInt64, MaxFutureMillis: math.MaxInt64}

func sample(t testing.TB, codec Codec) Batch {
	b, err := NewBuilder(1000).Add([]byte("a"), []byte("1")).Add(nil, []byte{}).Add([]byte("c"), nil).Batch().rewrite(codec, func(*Record) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func describe(t testing.TB, b Batch) (records []string) {
	err := b.Each(func(r *Record) error {
		records = append(records, fmt.Sprintf("%d@%d %#v=%#v", r.Offset, r.Timestamp, r.Key, r.Value))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestJavasSnappyFraming(t *testing.T) {
	plain := sample(t, Uncompressed)
	framed := slices.Concat(plain[:HeaderSize], xerialHeader)
	for chunk := range slices.Chunk(plain[HeaderSize:], 10) {
		block := snappy.Encode(nil, chunk)
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
	}
	framed.put16(atAttributes, int16(Snappy))
	if got, want := describe(t, framed.seal()), describe(t, plain); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if _, err := Admit(framed[:len(framed)-1].seal(), anything, 0); refuse.Code(err) != kerr.InvalidRecord.Code {
		t.Fatalf("a block cut short gave %v", err)
	}
}

func TestMarkers(t *testing.T) {
	for _, commit := range []bool{false, true} {
		if m := NewMarker(7, 2, commit, 0); !m.Intact() || !m.IsMarker() || !m.IsTransactional() || m.Commits() != commit {
			t.Errorf("the marker for commit=%t is % x", commit, m)
		}
	}
}

// Whatever is admitted must be readable, and must keep its records through compaction.
func FuzzAdmit(f *testing.F) {
	for codec := Uncompressed; codec <= Zstd; codec++ {
		f.Add([]byte(sample(f, codec)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Clone(data)
		if len(data) >= HeaderSize {
			Batch(data).seal() // or hardly any input would get past the checksum
		}
		b, err := Admit(data, anything, 0)
		if err != nil {
			if refuse.Code(err) == kerr.UnknownServerError.Code {
				t.Fatalf("the refusal has no code: %v", err)
			}
			return
		}
		b.Place(100)
		all := describe(t, b)
		rest, err := b.Filter(func(r *Record) bool { return r.Offset > 100 })
		if err != nil || !b.Intact() || !rest.Intact() || rest.CheckHeader() != nil || rest.NextOffset() != b.NextOffset() {
			t.Fatalf("filtering % x gave % x and %v", b, rest, err)
		}
		if got := describe(t, rest); !slices.Equal(got, all[1:]) {
			t.Fatalf("got %q, want %q", got, all[1:])
		}
	})
}
