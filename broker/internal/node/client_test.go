package node_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// client sends requests at exactly the version that they name.
type client struct {
	t    testing.TB
	conn net.Conn
	// again, if set, says whether a request is to be repeated after that reply.
	again func(kmsg.Response) bool
}

func dial(t testing.TB, addr string) *client {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	noError(t, err)
	noError(t, conn.(*net.TCPConn).SetLinger(0)) // or a long run would use up the ports
	t.Cleanup(func() { conn.Close() })
	return &client{t: t, conn: conn}
}

// frame encodes a request with no client id.
func frame(req kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, req, 7) }

func (c *client) send(req kmsg.Request) {
	c.t.Helper()
	_, err := c.conn.Write(frame(req))
	noError(c.t, err)
}

func (c *client) readFrame() ([]byte, error) {
	if err := c.conn.SetReadDeadline(time.Now().Add(waitTimeout)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(c.conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	body := make([]byte, size)
	_, err := io.ReadFull(c.conn, body)
	return body, err
}

// receive also checks that the reply is, byte for byte, what kmsg would have encoded.
func (c *client) receive(resp kmsg.Response) kmsg.Response {
	c.t.Helper()
	body, err := c.readFrame()
	noError(c.t, err)
	equal(c.t, "correlation id", binary.BigEndian.Uint32(body), 7)
	if body = body[4:]; resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	noError(c.t, resp.ReadFrom(body))
	if !bytes.Equal(resp.AppendTo(nil), body) {
		c.t.Fatalf("%T at version %d is not encoded as kmsg encodes it", resp, resp.GetVersion())
	}
	return resp
}

func call[Resp kmsg.Response](c *client, req kmsg.Request) Resp {
	c.t.Helper()
	for {
		c.send(req)
		if resp := c.receive(req.ResponseKind()); c.again == nil || !c.again(resp) {
			return resp.(Resp)
		}
	}
}

func (c *client) wantClosed() {
	c.t.Helper()
	if body, err := c.readFrame(); err == nil || strings.Contains(err.Error(), "timeout") {
		c.t.Fatalf("want the connection closed, got %d bytes and error %v", len(body), err)
	}
}

// sent is a batch for a test to produce.
type sent struct {
	records  []*kgo.Record
	codec    kgo.CompressionCodec
	producer *producer
	sequence int32
}

// producer is an idempotent producer, and a transactional one if it has a name.
type producer struct {
	name  string
	id    int64
	epoch int16
}

// recordsAt makes records from "key=value" words. "key=" is a tombstone, and a word without "=" has no key.
func recordsAt(at time.Time, words ...string) []*kgo.Record {
	var records []*kgo.Record
	for _, word := range words {
		record := &kgo.Record{Value: []byte(word), Timestamp: at}
		if key, value, keyed := strings.Cut(word, "="); keyed {
			if record.Key, record.Value = []byte(key), []byte(value); value == "" {
				record.Value = nil
			}
		}
		records = append(records, record)
	}
	return records
}

func (r *rig) batch(words ...string) sent { return sent{records: recordsAt(r.now(), words...)} }

func (s sent) by(p producer, sequence int32) sent {
	s.producer, s.sequence = &p, sequence
	return s
}

// encode uses kmsg and kgo alone, so that the broker's own code is not checked against itself.
func (s sent) encode() []byte {
	b := kmsg.RecordBatch{
		Magic: 2, LastOffsetDelta: int32(len(s.records) - 1), NumRecords: int32(len(s.records)),
		FirstTimestamp: s.records[0].Timestamp.UnixMilli(), MaxTimestamp: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, record := range s.records {
		r := kmsg.Record{TimestampDelta64: record.Timestamp.UnixMilli() - b.FirstTimestamp, OffsetDelta: int32(i), Key: record.Key, Value: record.Value}
		body := r.AppendTo(nil)[1:]
		b.Records = append(kbin.AppendVarint(b.Records, int32(len(body))), body...)
	}
	if compressor, _ := kgo.DefaultCompressor(s.codec); compressor != nil {
		compressed, codec := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = compressed, int16(codec)
	}
	if p := s.producer; p != nil {
		if b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, s.sequence; p.name != "" {
			b.Attributes |= 0x10
		}
	}
	return reseal(b.AppendTo(nil))
}

func reseal(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

func produceRequest(topic string, batches ...[]byte) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{Version: 9, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic}}}
	for i, batch := range batches {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batch})
	}
	return req
}

// tryProduce produces to partition 0.
func (c *client) tryProduce(topic string, s sent) kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	req := produceRequest(topic, s.encode())
	if s.producer != nil && s.producer.name != "" {
		req.TransactionID = &s.producer.name
	}
	return call[*kmsg.ProduceResponse](c, req).Topics[0].Partitions[0]
}

func (c *client) produce(topic string, s sent) (offset int64) {
	c.t.Helper()
	result := c.tryProduce(topic, s)
	wantCode(c.t, result.ErrorCode, nil)
	return result.BaseOffset
}

func fetchRequest(topic string, partition int32, offset int64) *kmsg.FetchRequest {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
	req.Version, req.MinBytes, req.Topics = 12, 1, []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

func (c *client) fetch(req *kmsg.FetchRequest) *kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return &call[*kmsg.FetchResponse](c, req).Topics[0].Partitions[0]
}

const (
	uncommitted int8 = iota
	committed
)

// decode reads a fetch as a franz-go consumer does.
func decode(t testing.TB, p *kmsg.FetchResponseTopicPartition, offset int64, isolation int8) (records []*kgo.Record, next int64) {
	t.Helper()
	opts := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadUncommitted()}
	if isolation == committed {
		opts.IsolationLevel = kgo.ReadCommitted()
	}
	processed, next := kgo.ProcessFetchPartition(opts, p, kgo.DefaultDecompressor(), nil)
	noError(t, processed.Err)
	return processed.Records, next
}

// consume reads partition 0 from its start to its end.
func (c *client) consume(topic string, isolation int8) []*kgo.Record {
	c.t.Helper()
	var all []*kgo.Record
	offset, end := c.listOffset(topic, earliest, isolation).Offset, c.listOffset(topic, latest, isolation).Offset
	for offset < end {
		req := fetchRequest(topic, 0, offset)
		req.IsolationLevel = isolation
		records, next := decode(c.t, c.fetch(req), offset, isolation)
		if next <= offset {
			c.t.Fatalf("a consumer of %s is stuck at %d, before the end at %d", topic, offset, end)
		}
		all, offset = append(all, records...), next
	}
	return all
}

// read returns partition 0 as "offset:key=value" words.
func (c *client) read(topic string, isolation int8) string {
	c.t.Helper()
	return words(c.consume(topic, isolation))
}

func words(records []*kgo.Record) string {
	var all []string
	for _, r := range records {
		all = append(all, fmt.Sprintf("%d:%s", r.Offset, word(r)))
	}
	return strings.Join(all, " ")
}

func word(r *kgo.Record) string {
	if r.Key == nil {
		return string(r.Value)
	}
	return string(r.Key) + "=" + string(r.Value)
}

const (
	latest   = -1
	earliest = -2
	newest   = -3
)

func listOffsetsRequest(topic string, timestamp int64) *kmsg.ListOffsetsRequest {
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Timestamp = timestamp
	return &kmsg.ListOffsetsRequest{
		Version: 8, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}},
	}
}

func (c *client) listOffset(topic string, timestamp int64, isolation int8) kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	req := listOffsetsRequest(topic, timestamp)
	req.IsolationLevel = isolation
	result := call[*kmsg.ListOffsetsResponse](c, req).Topics[0].Partitions[0]
	wantCode(c.t, result.ErrorCode, nil)
	return result
}

// bounds returns partition 0's start, last stable offset and high watermark.
func (c *client) bounds(topic string) [3]int64 {
	c.t.Helper()
	return [3]int64{
		c.listOffset(topic, earliest, uncommitted).Offset, c.listOffset(topic, latest, committed).Offset, c.listOffset(topic, latest, uncommitted).Offset,
	}
}

func createRequest(topic string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	want := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1}
	for name, value := range pairs(settings...) {
		want.Configs = append(want.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{want}}
}

func (c *client) create(topic string, settings ...string) (id [16]byte) {
	c.t.Helper()
	result := call[*kmsg.CreateTopicsResponse](c, createRequest(topic, 1, settings...)).Topics[0]
	wantCode(c.t, result.ErrorCode, nil)
	return result.TopicID
}

func (c *client) deleteTopic(topic string) (code int16) {
	c.t.Helper()
	return call[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{topic}}).Topics[0].ErrorCode
}

func deleteRecordsRequest(topic string, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}
}

func (c *client) deleteRecords(topic string, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	c.t.Helper()
	return call[*kmsg.DeleteRecordsResponse](c, deleteRecordsRequest(topic, offset)).Topics[0].Partitions[0]
}

func metadataRequest(topic string) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
}

func (c *client) describe(topic string) kmsg.MetadataResponseTopic {
	c.t.Helper()
	return call[*kmsg.MetadataResponse](c, metadataRequest(topic)).Topics[0]
}

func commitRequest(group, topic string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1, Timestamp: -1}}},
	}}
}

func (c *client) tryCommit(group, topic string, offset int64) (code int16) {
	c.t.Helper()
	return call[*kmsg.OffsetCommitResponse](c, commitRequest(group, topic, offset)).Topics[0].Partitions[0].ErrorCode
}

func (c *client) commit(group, topic string, offset int64) {
	c.t.Helper()
	wantCode(c.t, c.tryCommit(group, topic, offset), nil)
}

func offsetFetchRequest(group, topic string) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{Version: 7, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
}

func (c *client) committed(group, topic string) int64 {
	c.t.Helper()
	result := call[*kmsg.OffsetFetchResponse](c, offsetFetchRequest(group, topic)).Topics[0].Partitions[0]
	wantCode(c.t, result.ErrorCode, nil)
	return result.Offset
}

func initRequest(name string) *kmsg.InitProducerIDRequest {
	req := &kmsg.InitProducerIDRequest{Version: 4, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
	if name != "" {
		req.TransactionalID = &name
	}
	return req
}

func (c *client) initProducer(name string) producer {
	c.t.Helper()
	resp := call[*kmsg.InitProducerIDResponse](c, initRequest(name))
	wantCode(c.t, resp.ErrorCode, nil)
	return producer{name, resp.ProducerID, resp.ProducerEpoch}
}

func (p producer) addRequest(topics ...string) *kmsg.AddPartitionsToTxnRequest {
	req := &kmsg.AddPartitionsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: []int32{0}})
	}
	return req
}

// begin adds partition 0 of each topic to the producer's transaction.
func (c *client) begin(p producer, topics ...string) {
	c.t.Helper()
	wantCode(c.t, call[*kmsg.AddPartitionsToTxnResponse](c, p.addRequest(topics...)).Topics[0].Partitions[0].ErrorCode, nil)
}

func (p producer) offsetRequests(group, topic string, offset int64) (*kmsg.AddOffsetsToTxnRequest, *kmsg.TxnOffsetCommitRequest) {
	return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group},
		&kmsg.TxnOffsetCommitRequest{
			Version: 3, TransactionalID: p.name, Group: group, ProducerID: p.id, ProducerEpoch: p.epoch, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
		}
}

func (c *client) commitIn(p producer, group, topic string, offset int64) {
	c.t.Helper()
	add, commit := p.offsetRequests(group, topic, offset)
	wantCode(c.t, call[*kmsg.AddOffsetsToTxnResponse](c, add).ErrorCode, nil)
	wantCode(c.t, call[*kmsg.TxnOffsetCommitResponse](c, commit).Topics[0].Partitions[0].ErrorCode, nil)
}

func (p producer) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

func (c *client) tryEnd(p producer, commit bool) (code int16) {
	c.t.Helper()
	return call[*kmsg.EndTxnResponse](c, p.endRequest(commit)).ErrorCode
}

func (c *client) end(p producer, commit bool) {
	c.t.Helper()
	wantCode(c.t, c.tryEnd(p, commit), nil)
}
