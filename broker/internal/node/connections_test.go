package node_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk"
)

func TestABadRequestClosesItsConnectionAlone(t *testing.T) {
	r := start(t, "create.topics=t:1", "socket.request.max.bytes=20000000")
	sized := func(size uint32, rest ...byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, size), rest...)
	}
	resized := func(frame []byte) []byte { return sized(uint32(len(frame)-4), frame[4:]...) }
	metadata := frame(metadataRequest("t"))
	flood := frame(&kmsg.ProduceRequest{Version: 9, Acks: 1, Topics: make([]kmsg.ProduceRequestTopic, 200_001)})
	for name, request := range map[string][]byte{
		"HTTP":                 []byte("GET / HTTP/1.1\r\nHost: x\r\n\r\n"),
		"negative size":        sized(math.MaxUint32, metadata[4:]...),
		"no size":              sized(0, metadata[4:]...),
		"over the limit":       sized(20_000_001, 0, 0, 0, 9, 0, 0, 0, 7),
		"over the API's limit": sized(9<<20, metadata[4:]...),
		"unknown API":          sized(10, 0x7f, 0, 0, 0, 0, 0, 0, 7, 0xff, 0xff),
		"cut short":            resized(metadata[:len(metadata)-5]),
		"false tag count":      resized(append(slices.Clone(metadata[:14]), 0xff, 0xff, 0xff, 0xff, 0x0f)),
		"too many entries":     flood,
	} {
		t.Run(name, func(t *testing.T) {
			c := dial(t, r.addr())
			_, _ = c.conn.Write(request) // the broker may hang up before it is all sent
			c.wantClosed()
		})
		r.produce("t", r.batch(name))
	}
	r.awaitLog("Closing a connection")
}

func TestDroppedLongPollsLeaveNothingBehind(t *testing.T) {
	r := start(t, "create.topics=t:1")
	req := fetchRequest("t", 0, 0)
	req.MaxWaitMillis = 3_600_000
	request := frame(req)
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	r.bounds("t")
	goroutines, before := runtime.NumGoroutine(), heap()
	for range 1000 {
		conn, err := net.Dial("tcp", r.addr())
		noError(t, err)
		_, err = conn.Write(request)
		noError(t, errors.Join(err, conn.Close()))
	}
	dial(t, r.addr()).bounds("t") // all before it have been accepted
	eventually(t, "the goroutines are gone", func() bool { return runtime.NumGoroutine() <= goroutines+2 })
	if after := heap(); after > before+1<<20 {
		t.Fatalf("the heap grew from %d to %d bytes", before, after)
	}
}

func TestAClientThatStopsReadingHoldsUpNobody(t *testing.T) {
	dir, err := disk.OpenDir(t.TempDir())
	noError(t, err)
	r := startOn(t, dir, "create.topics=t:1")
	r.produce("t", r.batch(strings.Repeat("x", 1_000_000)))
	stalled := dial(t, r.addr())
	for range 64 { // far more than the sockets hold
		stalled.send(fetchRequest("t", 0, 0))
	}
	_, err = stalled.readFrame()
	noError(t, err)
	r.produce("t", r.batch("b"))
	wantCode(t, r.deleteRecords("t", -1).ErrorCode, nil)
	wantCode(t, r.deleteTopic("t"), nil)
	r.stop()
}

func TestHugeRequestsSentSlowlyHoldUpNoOrdinaryOne(t *testing.T) {
	r := start(t, "create.topics=t:1")
	for range 5 {
		_, err := dial(t, r.addr()).conn.Write([]byte{0x06, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 7}) // the start of a 96 MiB produce
		noError(t, err)
	}
	equal(t, "offset", r.produce("t", r.batch(strings.Repeat("x", 1_000_000))), 0)
}

func TestConnectionLimitAndIdleTime(t *testing.T) {
	r := start(t, "create.topics=t:1", "max.connections=1")
	r.bounds("t")
	dial(t, r.addr()).wantClosed()
	wantText(t, r.log.String(), "max.connections")
	r.bounds("t")

	start(t, "connections.max.idle.ms=1").wantClosed()
}

func TestEachListenerGivesItsOwnAddress(t *testing.T) {
	r := start(t, "listeners=INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0,ANY://0.0.0.0:0",
		"listener.security.protocol.map=INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,ANY:PLAINTEXT",
		"advertised.listeners=INSIDE://kafka:9093,OUTSIDE://localhost:0")
	port := func(i int) int32 { return r.node.Listeners[i].Bind.Port }
	for i, want := range []string{"kafka:9093", fmt.Sprint("localhost:", port(1)), fmt.Sprint("127.0.0.1:", port(2))} {
		c := dial(t, fmt.Sprint("127.0.0.1:", port(i)))
		broker := call[*kmsg.MetadataResponse](c, metadataRequest("t")).Brokers[0]
		coordinator := call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{})
		equal(t, "addresses", fmt.Sprint(broker.Host, ":", broker.Port, " ", coordinator.Host, ":", coordinator.Port), want+" "+want)
	}
	equal(t, "warnings", strings.Count(r.log.String(), "beyond loopback with no login"), 1)
	wantText(t, r.log.String(), "listener=ANY")
}
