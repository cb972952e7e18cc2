package lag_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

// sameZeros is a compressor that knows the answer, which spares the test compressing 2.7 GB.
// The batches must be alike but for their headers.
type sameZeros struct {
	kgo.Compressor
	packed []byte
}

func (c *sameZeros) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if c.packed == nil {
		packed, _ := c.Compressor.Compress(dst, src, flags...)
		c.packed = bytes.Clone(packed)
	}
	return c.packed, kgo.CodecZstd
}

func TestMemoryIsBoundedHoweverWellRecordsCompress(t *testing.T) {
	t.Parallel()
	const limit = 256 << 20
	s := newScene(t, harness.SharedEmbedded(t), 1)
	zstd, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	s.check(err)
	writer, zeros := s.producer(kgo.WithCompressor(&sameZeros{Compressor: zstd})), make([]byte, 900_000)
	for range 3000 {
		s.send(writer, &kgo.Record{Topic: s.name, Value: zeros})
	}
	s.commit(s.name, 0)

	for _, args := range [][]string{{"status", "--window", "0", s.name}, {"consume", s.name, "-n", "1"}} {
		command := s.cluster.Tidemark(t, args...)
		command.Path, command.Args = harness.GoProgram(t, "../bench/cmd/stopwatch").Path, slices.Concat([]string{filepath.Join(t.TempDir(), "output"), command.Path}, command.Args)
		var cost measure.Finished
		s.check(json.Unmarshal([]byte(command.Output(t)), &cost))
		if t.Logf("%s: %d MiB", args[0], cost.Peak>>20); cost.Peak > limit {
			t.Errorf("%s took %d bytes", args[0], cost.Peak)
		}
	}

	addr := harness.FreeAddr(t)
	monitor := s.cluster.Tidemark(t, "monitor", "--http", addr, "--data-dir", t.TempDir()).Start(t)
	monitor.AwaitOutput(t, addr)
	monitor.Await(t, "a sample", func() error {
		if got := s.cluster.Tidemark(t, "status", "--monitor", "http://"+addr, s.name).Run(t); !strings.Contains(got.Stdout, "<=3,000") {
			return fmt.Errorf("got %s", got)
		}
		return nil
	})
	cost, err := measure.Of(monitor.PID())
	s.check(err)
	if t.Logf("monitor: %d MiB", cost.Peak>>20); cost.Peak > limit {
		t.Errorf("the monitor took %d bytes", cost.Peak)
	}
}
