package node_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk/memdisk"
)

func TestReadCommittedSeesOnlyWhatWasCommitted(t *testing.T) {
	r := start(t, "create.topics=t:1")
	a, b := r.initProducer("a"), r.initProducer("b")
	r.produce("t", r.batch("plain"))
	r.begin(a, "t")
	r.begin(b, "t")
	r.produce("t", r.batch("a1").by(a, 0))
	r.produce("t", r.batch("b1").by(b, 0))
	r.end(b, true)
	r.eachRestart(func() {
		equal(t, "bounds", r.bounds("t"), [3]int64{0, 1, 4})
		equal(t, "committed", r.read("t", committed), "0:plain")
	})
	r.end(a, false)
	r.begin(a, "t")
	r.produce("t", r.batch("a2").by(a, 1))
	r.end(a, true)
	r.eachRestart(func() {
		equal(t, "bounds", r.bounds("t"), [3]int64{0, 7, 7})
		equal(t, "committed", r.read("t", committed), "0:plain 2:b1 5:a2")
		equal(t, "uncommitted", r.read("t", uncommitted), "0:plain 1:a1 2:b1 5:a2")
		wantCode(t, r.tryEnd(a, true), nil) // a retry
		wantCode(t, r.tryEnd(a, false), kerr.InvalidTxnState)
	})
}

func TestANewProducerFencesTheOld(t *testing.T) {
	r := start(t, "create.topics=t:1")
	old := r.initProducer("p")
	r.begin(old, "t")
	r.produce("t", r.batch("zombie").by(old, 0))
	current := r.initProducer("p")
	equal(t, "id and epoch", [2]int64{current.id, int64(current.epoch)}, [2]int64{old.id, 2})
	r.eachRestart(func() {
		wantCode(t, r.tryProduce("t", r.batch("zombie").by(old, 1)).ErrorCode, kerr.InvalidProducerEpoch)
		wantCode(t, r.tryEnd(old, true), kerr.ProducerFenced)
		older := old.endRequest(true)
		older.Version = 1
		wantCode(t, call[*kmsg.EndTxnResponse](r.client, older).ErrorCode, kerr.InvalidProducerEpoch)
		equal(t, "bounds", r.bounds("t"), [3]int64{0, 2, 2})
		equal(t, "committed", r.read("t", committed), "")
	})
}

func TestAProducerMayBumpItsOwnEpoch(t *testing.T) {
	r := start(t)
	p := r.initProducer("p")
	bump := initRequest("p")
	bump.ProducerID, bump.ProducerEpoch = p.id, p.epoch
	for range 2 { // the second is a retry
		equal(t, "epoch", call[*kmsg.InitProducerIDResponse](r.client, bump).ProducerEpoch, 1)
	}
	r.initProducer("p")
	wantCode(t, call[*kmsg.InitProducerIDResponse](r.client, bump).ErrorCode, kerr.ProducerFenced)
	bump.TransactionTimeoutMillis = 900_001
	wantCode(t, call[*kmsg.InitProducerIDResponse](r.client, bump).ErrorCode, kerr.InvalidTransactionTimeout)
}

func TestWritesOutsideATransactionAreRefused(t *testing.T) {
	r := start(t, "create.topics=t:1,other:1")
	p := r.initProducer("p")
	wantCode(t, r.tryEnd(p, true), kerr.InvalidTxnState)
	r.begin(p, "other")
	wantCode(t, r.tryProduce("t", r.batch("a").by(p, 0)).ErrorCode, kerr.InvalidTxnState)
	_, commit := p.offsetRequests("g", "t", 1)
	wantCode(t, call[*kmsg.TxnOffsetCommitResponse](r.client, commit).Topics[0].Partitions[0].ErrorCode, kerr.InvalidTxnState)
	added := call[*kmsg.AddPartitionsToTxnResponse](r.client, p.addRequest("t", "missing"))
	wantCode(t, added.Topics[0].Partitions[0].ErrorCode, kerr.OperationNotAttempted)
	wantCode(t, added.Topics[1].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, r.tryEnd(producer{"p", p.id + 1, 0}, true), kerr.InvalidProducerIDMapping)
	equal(t, "bounds", r.bounds("t"), [3]int64{})
}

func TestATransactionTimesOutAcrossARestart(t *testing.T) {
	r := start(t, "create.topics=t:1")
	p := r.initProducer("p")
	r.begin(p, "t")
	r.produce("t", r.batch("late").by(p, 0))
	r.commitIn(p, "g", "t", 1)
	r.restart()
	r.advance(time.Minute)
	equal(t, "bounds at the timeout", r.bounds("t"), [3]int64{0, 0, 1})
	r.advance(time.Millisecond)
	equal(t, "bounds after it", r.bounds("t"), [3]int64{0, 2, 2})
	wantCode(t, r.tryEnd(p, true), kerr.ProducerFenced)
	equal(t, "commit", r.committed("g", "t"), -1)

	r.advance(7 * day)
	r.eachRestart(func() { wantCode(t, r.tryEnd(p, true), kerr.InvalidProducerIDMapping) })
}

func TestTransactionalCommitsWaitForTheMarker(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.commit("g", "t", 1)
	p := r.initProducer("p")
	r.commitIn(p, "g", "t", 5)
	stable := offsetFetchRequest("g", "t")
	stable.RequireStable = true
	r.eachRestart(func() {
		equal(t, "commit", r.committed("g", "t"), 1)
		wantCode(t, call[*kmsg.OffsetFetchResponse](r.client, stable).Topics[0].Partitions[0].ErrorCode, kerr.UnstableOffsetCommit)
	})
	r.end(p, true)
	r.eachRestart(func() { equal(t, "commit", r.committed("g", "t"), 5) })
}

func TestATransactionOutlivesOneOfItsTopics(t *testing.T) {
	r := start(t, "create.topics=t:1,gone:1")
	p := r.initProducer("p")
	r.begin(p, "gone", "t")
	r.produce("gone", r.batch("a").by(p, 0))
	r.produce("t", r.batch("a").by(p, 0))
	r.deleteTopic("gone")
	r.end(p, true)
	equal(t, "committed", r.read("t", committed), "0:a")
}

// Without syncs a power cut can keep a transaction's records and lose all else about it.
func TestWithoutSyncsAPowerCutLeavesNothingHanging(t *testing.T) {
	r := newRig(t, memdisk.New(), "create.topics=t:1")
	r.noSync = true
	r.mustOpen()
	defer r.abandon()
	p := r.initProducer("p")
	r.begin(p, "t")
	r.produce("t", r.batch("a").by(p, 0))
	crashed, orphans := r.mem().AfterKill(), 0
	for seed := range uint64(60) {
		r.restartOn(crashed.AfterPowerLoss(seed))
		r.advance(2 * time.Minute)
		bounds := r.bounds("t")
		equal(t, "last stable offset", bounds[1], bounds[2])
		orphans = strings.Count(r.log.String(), "whose state was lost")
	}
	if orphans == 0 {
		t.Fatal("no seed lost the transaction's state, so the test shows nothing")
	}
}
