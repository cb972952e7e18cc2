package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The last versions in which a client adds partitions and groups to its transaction
// itself, and keeps its epoch from one transaction to the next.
const (
	lastExplicitProduce         = 11
	lastExplicitAddPartitions   = 3
	lastExplicitTxnOffsetCommit = 4
	lastExplicitEndTxn          = 4
)

// producer is an idempotent producer, and a transactional one if it has a txnID.
type producer struct {
	name  string
	txnID *string
	id    int64
	epoch int16
	sent  map[sentKey][]kmsg.RecordBatch // the batches accepted in this epoch
}

type sentKey struct {
	topicID [16]byte
	index   int32
}

// busy reports whether the transaction coordinator is loading or still writing markers.
func busy(code int16) bool {
	return slices.Contains([]int16{
		kerr.ConcurrentTransactions.Code, kerr.CoordinatorLoadInProgress.Code, kerr.CoordinatorNotAvailable.Code, kerr.NotCoordinator.Code,
	}, code)
}

func (s *script) newProducer(name string, txnID *string) *producer {
	p := &producer{name: name, txnID: txnID}
	if txnID != nil {
		s.until("a transaction coordinator", func() bool {
			req := &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: *txnID, CoordinatorType: 1}
			return send[*kmsg.FindCoordinatorResponse](s, req).ErrorCode == 0
		})
	}
	s.initProducer(p)
	return p
}

func (s *script) initProducer(p *producer) {
	req := &kmsg.InitProducerIDRequest{
		Version: s.versionIn(kmsg.InitProducerID, 0, 5), TransactionalID: p.txnID, TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1,
	}
	var resp *kmsg.InitProducerIDResponse
	s.until("a producer id", func() bool {
		resp = send[*kmsg.InitProducerIDResponse](s, req)
		return !busy(resp.ErrorCode)
	})
	s.say("InitProducerId v%d %s: %s, epoch %d", req.Version, p.name, outcome(resp.ErrorCode), resp.ProducerEpoch)
	p.id, p.epoch, p.sent = resp.ProducerID, resp.ProducerEpoch, map[sentKey][]kmsg.RecordBatch{}
}

func (s *script) anyTxnProducer() *producer {
	if s.inTxn == nil {
		s.inTxn = []*producer{s.newProducer("txn1", new(s.name+"-txn1")), s.newProducer("txn2", new(s.name+"-txn2"))}
	}
	return pick(s, s.inTxn...)
}

// anyEpoch is now and then that of a producer that was fenced.
func (s *script) anyEpoch(p *producer) int16 { return rarely(s, 10, p.epoch, max(p.epoch-1, 0)) }

func (s *script) fenceProducer() { s.initProducer(s.anyTxnProducer()) }

func (s *script) produceIdempotent() {
	if s.idempotent == nil {
		s.idempotent = s.newProducer("idempotent", nil)
	}
	p := s.idempotent
	if s.chance(15) { // as a client does after an error
		p.epoch++
		clear(p.sent)
	}
	s.produceInSequence(p, s.anyPartition(), s.version(kmsg.Produce), s.chance(3))
}

// produceInSequence sends the next batch or, out of turn, repeats one or leaves a gap.
func (s *script) produceInSequence(p *producer, to partition, version int16, outOfTurn bool) (accepted bool) {
	key := sentKey{to.id, to.index}
	sent, next := p.sent[key], int32(0)
	if len(sent) > 0 {
		next = sent[len(sent)-1].FirstSequence + sent[len(sent)-1].NumRecords
	}
	b := s.anyBatch()
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, s.anyEpoch(p), next
	if p.txnID != nil {
		b.Attributes = transactionalBatch
	}
	repeat := outOfTurn && len(sent) > 0 && !s.chance(3)
	if repeat {
		b = pick(s, sent[max(0, len(sent)-7):]...)
	} else if outOfTurn {
		b.FirstSequence += pick(s, int32(1), 5)
	}
	described := fmt.Sprintf("%s in epoch %d, sequence %d+%d", p.name, b.ProducerEpoch, b.FirstSequence, b.NumRecords)
	accepted = s.sendBatch(version, p.txnID, to, seal(b), described) == 0
	if accepted && !repeat && b.ProducerEpoch == p.epoch {
		p.sent[key] = append(sent, b)
	}
	return accepted
}

func (s *script) produceInTxn() {
	p, to := s.anyTxnProducer(), s.anyPartition()
	if !s.chance(8) {
		req := &kmsg.AddPartitionsToTxnRequest{
			Version: s.versionIn(kmsg.AddPartitionsToTxn, 0, lastExplicitAddPartitions), TransactionalID: *p.txnID,
			ProducerID: p.id, ProducerEpoch: s.anyEpoch(p),
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: to.name, Partitions: []int32{to.index}}},
		}
		code := send[*kmsg.AddPartitionsToTxnResponse](s, req).Topics[0].Partitions[0].ErrorCode
		s.say("AddPartitionsToTxn v%d %s in epoch %d, %s: %s", req.Version, p.name, req.ProducerEpoch, to, outcome(code))
	}
	// Until a transaction has written to a partition, Kafka also holds it to the lowest
	// sequence that it has tried there, even in vain. So the first batch comes in turn.
	version := s.versionIn(kmsg.Produce, 0, lastExplicitProduce)
	if s.produceInSequence(p, to, version, false) && s.chance(3) {
		s.produceInSequence(p, to, version, true)
	}
}

func (s *script) commitInTxn() {
	p, to := s.anyTxnProducer(), s.anyPartition()
	add := &kmsg.AddOffsetsToTxnRequest{
		Version: s.version(kmsg.AddOffsetsToTxn), TransactionalID: *p.txnID, ProducerID: p.id, ProducerEpoch: s.anyEpoch(p), Group: s.name,
	}
	code := send[*kmsg.AddOffsetsToTxnResponse](s, add).ErrorCode
	s.say("AddOffsetsToTxn v%d %s in epoch %d: %s", add.Version, p.name, add.ProducerEpoch, outcome(code))
	if code != 0 {
		return
	}
	who, described := s.anyCommitter()
	offset := kmsg.TxnOffsetCommitRequestTopicPartition{Partition: to.index, Offset: 100 + s.rng.Int64N(100), LeaderEpoch: 1, Metadata: s.anyMetadata()}
	req := &kmsg.TxnOffsetCommitRequest{
		Version: s.versionIn(kmsg.TxnOffsetCommit, 0, lastExplicitTxnOffsetCommit), TransactionalID: *p.txnID, ProducerID: p.id, ProducerEpoch: s.anyEpoch(p),
		Group: s.name, MemberID: who.id, InstanceID: who.instanceID, Generation: who.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: to.name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}},
	}
	code = send[*kmsg.TxnOffsetCommitResponse](s, req).Topics[0].Partitions[0].ErrorCode
	s.say("TxnOffsetCommit v%d %s in epoch %d for %s, %s@%d: %s", req.Version, p.name, req.ProducerEpoch, described, to, offset.Offset, outcome(code))
	s.fetchOffsets()
}

func (s *script) endTxn() {
	p := s.anyTxnProducer()
	req := &kmsg.EndTxnRequest{
		Version: s.versionIn(kmsg.EndTxn, 0, lastExplicitEndTxn), TransactionalID: *p.txnID, ProducerID: p.id, ProducerEpoch: s.anyEpoch(p), Commit: s.chance(2),
	}
	code := send[*kmsg.EndTxnResponse](s, req).ErrorCode
	s.say("EndTxn v%d %s in epoch %d, commit %t: %s", req.Version, p.name, req.ProducerEpoch, req.Commit, outcome(code))
	if code == 0 {
		// Kafka answers before it writes the markers, and calls a repeat concurrent until it has.
		s.until("the markers", func() bool { return send[*kmsg.EndTxnResponse](s, req).ErrorCode == 0 })
	}
}
