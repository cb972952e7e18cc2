package inflate_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster/inflate"
)

const limit = 1 << 20

func encode(count int, r kmsg.Record) []byte {
	r.Length = int32(len(r.AppendTo(nil)) - 1)
	return bytes.Repeat(r.AppendTo(nil), count)
}

func TestEveryCodecIsHeldToTheLimit(t *testing.T) {
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		compressor, err := kgo.DefaultCompressor(codec)
		if err != nil {
			t.Fatal(err)
		}
		for name, c := range map[string]struct {
			records []byte
			want    error
		}{
			"one that fits":   {encode(1, kmsg.Record{Value: make([]byte, limit-1000)}), nil},
			"one too large":   {encode(1, kmsg.Record{Value: make([]byte, limit)}), kgo.ErrMaxDecompress},
			"many tiny ones":  {encode(limit/100, kmsg.Record{}), kgo.ErrMaxDecompress},
			"many headers":    {encode(1, kmsg.Record{Headers: make([]kmsg.Header, limit/20)}), kgo.ErrMaxDecompress},
			"not even a list": {bytes.Repeat([]byte{0xff}, 1000), nil},
		} {
			packed, codecType := compressor.Compress(new(bytes.Buffer), c.records)
			got, err := inflate.New(limit).Allow(1).Decompress(packed, codecType)
			if !errors.Is(err, c.want) || (err == nil && !bytes.Equal(got, c.records)) {
				t.Errorf("codec %d, %s: got %d bytes and %v", codecType, name, len(got), err)
			}
		}
	}
}

func TestASmallBatchMayDeclareAWindowPastTheLimit(t *testing.T) {
	// As a stream at level 22 begins: no size, and a window of 128 MiB. Then one raw block.
	frame := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, 17 << 3, 2<<3 | 1, 0, 0, 'h', 'i'}
	var header zstd.Header
	if err := header.Decode(frame); err != nil || header.WindowSize != 128<<20 {
		t.Fatalf("the window is %d: %v", header.WindowSize, err)
	}
	if got, err := inflate.New(limit).Allow(1).Decompress(frame, kgo.CodecZstd); string(got) != "hi" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestAnAllowanceLetsOneBatchCrossItAndCanBeRenewed(t *testing.T) {
	compressor, _ := kgo.DefaultCompressor(kgo.ZstdCompression())
	records := encode(1, kmsg.Record{Value: make([]byte, 6000)})
	packed, codec := compressor.Compress(new(bytes.Buffer), records)
	allowance := inflate.New(limit).Allow(10_000)
	for range 2 {
		for i, want := range []error{nil, nil, inflate.ErrSpent} {
			if _, err := allowance.Decompress(packed, codec); !errors.Is(err, want) {
				t.Fatalf("batch %d: %v", i, err)
			}
		}
		want := inflate.Use{Packed: 2 * int64(len(packed)), Weight: 2 * int64(len(records)+inflate.RecordWeight), Refused: true}
		if got := allowance.Renew(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
