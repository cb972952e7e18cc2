package node_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk/memdisk"
)

func TestOpenFilesFollowUse(t *testing.T) {
	r := start(t, "create.topics=t:3000")
	if open := r.mem().OpenFiles(); open > 3 { // the manifest and the WAL
		t.Fatalf("%d files are open before any use", open)
	}
	batches := make([][]byte, 3000)
	for i := range batches {
		batches[i] = r.batch(fmt.Sprint(i)).encode()
	}
	call[*kmsg.ProduceResponse](r.client, produceRequest("t", batches...))
	if open := r.mem().OpenFiles(); open > 1024+3 {
		t.Fatalf("%d files are open", open)
	}
	equal(t, "records of a partition whose file was closed", r.read("t", uncommitted), "0:0")
	r.stop()
	equal(t, "files open after the stop", r.mem().OpenFiles(), 0)
}

func TestWritesToMorePartitionsThanTheProcessMayOpenFiles(t *testing.T) {
	underMemoryCap(t, func() {
		// In the second case the rest of the program holds nearly all the handles.
		for _, available := range []int{1024, 8} {
			r := newRig(t, memdisk.New(), "create.topics=t:1500")
			r.openFiles = 1024
			r.mem().SetOpenLimit(available)
			r.mustOpen()
			for offset := range int64(2) {
				for _, result := range r.produceToAll("t", 1500, r.batch("a")) {
					wantCode(t, result.ErrorCode, nil)
					equal(t, "offset", result.BaseOffset, offset)
				}
			}
			if open := r.mem().OpenFiles(); open > 1024/8+3 {
				t.Fatalf("%d files are open", open)
			}
			r.advance(0)
			r.restart()
			equal(t, "records", r.read("t", uncommitted), "0:a 1:a")
			r.stop()
		}
	})
}

func TestAReadWithNoFileHandleIsRefusedAndCanBeRepeated(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.produce("t", r.batch("a"))
	r.mem().SetOpenLimit(1)
	wantCode(t, firstErrorCode(call[kmsg.Response](r.client, createRequest("other", 1))), kerr.KafkaStorageError) // which closes the idle files
	wantCode(t, r.fetch(fetchRequest("t", 0, 0)).ErrorCode, kerr.KafkaStorageError)
	wantText(t, r.log.String(), "too many open files")
	r.mem().SetOpenLimit(0)
	equal(t, "records", r.read("t", uncommitted), "0:a")
}

func TestConnectionsLeaveFileHandlesForTheLogs(t *testing.T) {
	r := newRig(t, memdisk.New(), "create.topics=t:1")
	r.openFiles = 32 // 4 for segments, 16 to spare, and 12 for clients
	r.mustOpen()
	defer r.abandon()
	for range 11 {
		dial(t, r.addr()).bounds("t")
	}
	dial(t, r.addr()).wantClosed()
	wantText(t, r.log.String(), "ulimit -n", "limit=12")
	r.produce("t", r.batch("a"))
}

// stall sends requests on a new connection, and leaves their replies unread.
func stall(t *testing.T, addr string, req kmsg.Request, repeats int) *client {
	c := dial(t, addr)
	noError(t, c.conn.(*net.TCPConn).SetReadBuffer(4<<10))
	for range repeats {
		c.send(req)
	}
	return c
}

// awaitFirstByte returns once the broker has begun a reply, or has closed the connection.
func (c *client) awaitFirstByte() {
	noError(c.t, c.conn.SetReadDeadline(time.Now().Add(waitTimeout)))
	if _, err := c.conn.Read(make([]byte, 1)); os.IsTimeout(err) {
		c.t.Fatal(err)
	}
}

func TestStalledConsumersDoNotHoldAFileEach(t *testing.T) {
	r := newRig(t, memdisk.New(), "create.topics=t:12", "message.max.bytes=9000000")
	r.openFiles = 32 // 4 for segments
	r.mustOpen()
	defer r.abandon()
	large := strings.Repeat("x", 6<<20) // more than the sockets hold
	r.produceToAll("t", 10, r.batch(large))
	for partition := range int32(10) {
		stall(t, r.addr(), fetchRequest("t", partition, 0), 1).awaitFirstByte()
	}
	if r.read("t", uncommitted) != "0:"+large {
		t.Fatal("a batch that was sent in pieces has changed")
	}
	eventually(t, "only 4 segments, the manifest and the WAL are open", func() bool { return r.mem().OpenFiles() <= 4+3 })
}

func TestRepliesThatNobodyReadsCountAgainstTheBudget(t *testing.T) {
	underMemoryCap(t, func() {
		r := start(t, "create.topics=wide:99000,t:1")
		everything := &kmsg.MetadataRequest{Version: 8}
		var stalled []*client
		for range fewerUnderRace(200) {
			stalled = append(stalled, stall(t, r.addr(), everything, 2)) // the sockets may hold one reply
		}
		r.produce("t", r.batch(strings.Repeat("x", 500_000)))
		equal(t, "records meanwhile", len(r.consume("t", uncommitted)), 1)
		equal(t, "partitions of a small topic meanwhile", len(r.describe("t").Partitions), 1)
		for _, c := range stalled {
			c.awaitFirstByte()
		}
		r.awaitLog("the client stopped reading a large reply")
		equal(t, "partitions for a client that reads", len(call[*kmsg.MetadataResponse](r.client, everything).Topics[1].Partitions), 99_000)
	})
}

func TestTheLimitOnTransactionalIDs(t *testing.T) {
	r := start(t, "max.transactional.ids=3")
	tryInit := func(name string) int16 {
		return call[*kmsg.InitProducerIDResponse](r.client, initRequest(name)).ErrorCode
	}
	r.initProducer("a")
	wantCode(t, tryInit(strings.Repeat("x", 2049)), kerr.PolicyViolation) // it counts three times
	r.initProducer(strings.Repeat("x", 2048))
	r.eachRestart(func() {
		wantCode(t, tryInit("b"), kerr.PolicyViolation)
		r.initProducer("a")
		r.initProducer("")
	})
	wantText(t, r.log.String(), "max.transactional.ids, 3")
	r.advance(7 * day)
	for _, name := range []string{"b", "c", "d"} {
		r.initProducer(name)
	}
}

func TestTheLimitOnProducerIDs(t *testing.T) {
	r := start(t, "create.topics=t:1,other:1,untouched:1", "max.producer.ids=2")
	first, late, writer := r.initProducer(""), r.initProducer(""), r.initProducer("writer")
	r.produce("t", r.batch("a").by(first, 0))
	r.produce("other", r.batch("a").by(first, 0))
	sequence := int32(1)
	r.eachRestart(func() {
		refused := r.tryProduce("t", r.batch("b").by(late, 0))
		wantCode(t, refused.ErrorCode, kerr.PolicyViolation)
		wantText(t, *refused.ErrorMessage, "max.producer.ids")
		r.produce("t", r.batch("c").by(first, sequence))
		r.produce("t", r.batch("no producer"))
		sequence++
	})

	r.begin(writer, "untouched")
	r.end(writer, false)
	equal(t, "bounds after a marker past the limit", r.bounds("untouched"), [3]int64{0, 1, 1})

	wantCode(t, r.deleteTopic("other"), nil)
	r.produce("t", r.batch("b").by(late, 0))
	r.advance(day + time.Millisecond)
	r.restart()
	for range 2 {
		r.produce("t", r.batch("d").by(r.initProducer(""), 0))
	}
}
