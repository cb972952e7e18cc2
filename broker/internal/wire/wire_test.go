package wire

import (
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAStrayProtocolIsNamed(t *testing.T) {
	for start, want := range map[string]string{"GET / HTTP/1": "an HTTP request", "\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\x00": "a TLS handshake"} {
		if _, err := ParsePrefix([PrefixSize]byte([]byte(start)), 100<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// No frame may panic the decoder, or make it allocate out of proportion to its size.
func FuzzDecode(f *testing.F) {
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("fuzz"))
	for _, req := range []kmsg.Request{
		&kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("batch")}}}}},
		&kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{Topic: "t", Partitions: make([]kmsg.FetchRequestTopicPartition, 2)}}},
		&kmsg.JoinGroupRequest{Group: "g", Protocols: make([]kmsg.JoinGroupRequestProtocol, 1)},
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}},
	} {
		for version := range req.MaxVersion() + 1 {
			req.SetVersion(version)
			f.Add(formatter.AppendRequest(nil, req, 1))
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) < PrefixSize {
			return
		}
		prefix, err := ParsePrefix([PrefixSize]byte(frame), 1<<30)
		if err != nil {
			return
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		req, _, err := Decode(prefix, frame[PrefixSize:])
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 256<<10+256*uint64(len(frame)) {
			t.Fatalf("%d bytes were allocated for a frame of %d", allocated, len(frame))
		}
		if err == nil && (req.Key() != prefix.Key.Int16() || req.GetVersion() != prefix.Version) {
			t.Fatalf("%+v was decoded as %T at version %d", prefix, req, req.GetVersion())
		}
	})
}
