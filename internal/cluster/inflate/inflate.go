// Package inflate decompresses record batches in bounded memory. A few hundred bytes of
// zstd can hold a gigabyte, so the size of a fetch says nothing of what it will take.
package inflate

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// BatchLimit is the most memory that one batch may take by default. Kafka's own
	// limit on a compressed batch is 1 MiB by default.
	BatchLimit = 64 << 20
	// RecordWeight is about the memory that a decoded record takes, beside its bytes.
	RecordWeight = 200

	headerWeight = 40
	// widestWindow is what a frame at zstd's highest level declares, however little it holds.
	widestWindow = 128 << 20
	// atOnce bounds the batches that one Decompressor has in hand before they are weighed.
	atOnce = 2
)

// ErrSpent says that an allowance was used up before a batch. Nothing is wrong with the batch.
var ErrSpent = errors.New("the allowance for decompressed records is used up")

// Decompressor refuses a batch that would take more memory than its limit, with an error
// that wraps [kgo.ErrMaxDecompress]. It is safe for concurrent use.
type Decompressor struct {
	limit        int
	narrow, wide func() kgo.Decompressor
	turns        chan struct{}
}

// New returns a Decompressor for batches of up to limit bytes, which must fit an int32.
func New(limit int) *Decompressor {
	return &Decompressor{limit: limit, narrow: bounded(limit), wide: bounded(max(limit, widestWindow)), turns: make(chan struct{}, atOnce)}
}

// bounded takes franz-go's decompressor from a client, as only a client gives it a limit.
func bounded(limit int) func() kgo.Decompressor {
	return sync.OnceValue(func() kgo.Decompressor {
		client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(limit),
			kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }))
		if err != nil {
			panic(err) // the limit is out of range
		}
		defer client.Close()
		return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	})
}

// decompress also returns the memory that the batch will take once it is decoded.
func (d *Decompressor) decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, int64, error) {
	d.turns <- struct{}{}
	defer func() { <-d.turns }()
	out, err := d.narrow().Decompress(src, codec)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) {
		out, err = d.wide().Decompress(src, codec)
	}
	if errors.Is(err, kgo.ErrMaxDecompress) {
		return nil, int64(d.limit), err
	} else if err != nil {
		return nil, 0, err
	}
	weight := weigh(out)
	if weight > int64(d.limit) {
		return nil, int64(len(out)), kgo.ErrMaxDecompress
	}
	return out, weight, nil
}

// weigh adds to the bytes of some records what decoding them takes, which for tiny
// records or headers is many times as much. It stops at anything that is not a record.
func weigh(records []byte) int64 {
	weight := int64(len(records))
	for rest := fields(records); len(rest) > 0; {
		record := rest.take(rest.number())
		if len(record) == 0 {
			break
		}
		record.take(1)               // attributes
		record.number()              // timestamp
		record.number()              // offset
		record.take(record.number()) // key
		record.take(record.number()) // value
		weight += RecordWeight + headerWeight*min(max(record.number(), 0), int64(len(record)))
	}
	return weight
}

// fields reads the parts of a record, and is empty once one is cut short.
type fields []byte

func (f *fields) number() int64 {
	n, size := binary.Varint(*f)
	if size <= 0 {
		*f = nil
		return 0
	}
	*f = (*f)[size:]
	return n
}

func (f *fields) take(n int64) fields {
	n = min(max(n, 0), int64(len(*f)))
	taken := (*f)[:n]
	*f = (*f)[n:]
	return taken
}

// Allowance is a [kgo.Decompressor] that gives [ErrSpent] once its batches have taken some
// bytes of memory. The batch that crosses that line is still let through, so reading
// always advances. It is safe for concurrent use.
type Allowance struct {
	from  *Decompressor
	bytes int64

	packed, weight atomic.Int64
	refused        atomic.Bool
}

// Allow returns an allowance of some bytes.
func (d *Decompressor) Allow(bytes int64) *Allowance { return &Allowance{from: d, bytes: bytes} }

// Decompress decompresses one batch, if the allowance is not used up.
func (a *Allowance) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecNone {
		return src, nil
	}
	if a.weight.Load() >= a.bytes {
		a.refused.Store(true)
		return nil, ErrSpent
	}
	out, weight, err := a.from.decompress(src, codec)
	a.packed.Add(int64(len(src)))
	a.weight.Add(weight)
	return out, err
}

// Use is what became of an allowance.
type Use struct {
	// Packed is the size of the compressed batches, and Weight the memory that they took.
	Packed, Weight int64
	// Refused is set if some batch got ErrSpent.
	Refused bool
}

// Renew makes the allowance whole again, and returns its use since the last time.
func (a *Allowance) Renew() Use {
	return Use{Packed: a.packed.Swap(0), Weight: a.weight.Swap(0), Refused: a.refused.Swap(false)}
}

// Explain rewords franz-go's error for a batch past the limit, and ends it with advice.
// Any other error is returned as it is.
func (d *Decompressor) Explain(err error, advice string) error {
	batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err)
	if !ok {
		return err
	}
	return &tooLarge{batch, fmt.Sprintf("the batch of offsets %d to %d takes more than %d bytes once decompressed%s",
		batch.Offset, batch.NextOffset-1, d.limit, advice)}
}

type tooLarge struct {
	cause   *kgo.ErrDecompressTooLarge
	message string
}

func (e *tooLarge) Error() string { return e.message }
func (e *tooLarge) Unwrap() error { return e.cause }
