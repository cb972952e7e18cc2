package node_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk/memdisk"
)

// produceToAll sends the batch to each of the topic's first partitions, in one request.
func (c *client) produceToAll(topic string, partitions int, s sent) []kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	batches := make([][]byte, partitions)
	for i := range batches {
		batches[i] = s.encode()
	}
	return call[*kmsg.ProduceResponse](c, produceRequest(topic, batches...)).Topics[0].Partitions
}

func (c *client) deleteAllRecords(topic string, partitions int32) []kmsg.DeleteRecordsResponseTopicPartition {
	c.t.Helper()
	req := deleteRecordsRequest(topic, -1)
	for index := int32(1); index < partitions; index++ {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: index, Offset: -1})
	}
	return call[*kmsg.DeleteRecordsResponse](c, req).Topics[0].Partitions
}

func TestADiskFilledThroughNewPartitionsStartsAndCanBeEmptied(t *testing.T) {
	underMemoryCap(t, func() {
		const partitions, capacity = 1000, 24 << 20
		mem := memdisk.New()
		mem.SetCapacity(capacity)
		r := startOn(t, mem, "create.topics=wide:1000")
		ends := make([]int64, partitions)
		for _, size := range []int{5000, 5000, 5000, 5000, 5000, 1} {
			for i, result := range r.produceToAll("wide", partitions, r.batch(strings.Repeat("x", size))) {
				if result.ErrorCode == 0 {
					ends[i]++
				}
			}
		}
		mem.Fill()
		wantCode(t, r.tryProduce("wide", r.batch("more")).ErrorCode, kerr.KafkaStorageError)
		killed := mem.AfterKill()

		deleteTopic := func() { wantCode(t, r.deleteTopic("wide"), nil) }
		deleteRecords := func() {
			for i, result := range r.deleteAllRecords("wide", partitions) {
				equal(t, "start after deleting all", result.LowWatermark, ends[i])
			}
		}
		expire := func() { r.advance(8 * day) }
		wantEmptied := func() {
			r.advance(0) // a checkpoint drops the WAL
			if used := r.mem().Used(); used > capacity/8 {
				t.Fatalf("%d bytes are still in use", used)
			}
			r.create("next")
			r.produce("next", r.batch("a"))
		}
		deleteRecords() // before any restart or checkpoint
		wantEmptied()

		r.settings["create.topics"] = "wide:1000,absent:1"
		for i, empty := range []func(){deleteTopic, deleteRecords, expire, deleteTopic, deleteRecords, expire} {
			image := killed.AfterKill()
			if i == 1 {
				image = killed.AfterPowerLoss(1)
			}
			if i >= 3 { // no space was kept for the partitions, as in a directory just upgraded from format 1
				for _, name := range []string{"manifest.0", "manifest.1"} {
					rewrite(t, image, name, func(data []byte) []byte { return data[:4<<10] })
				}
				image.Fill()
			}
			r.restartOn(image)
			image.Fill()
			r.restartOn(image.AfterKill())
			image = r.mem()
			equal(t, "records", int64(len(r.consume("wide", uncommitted))), ends[0])
			image.Fill()
			empty()
			wantEmptied()
		}
		wantText(t, r.log.String(), "A topic of the settings cannot be created", "topic=absent")
	})
}

func TestDeletionsThatFreeNothingNeverUseUpAFullDisk(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.produce("t", r.batch(strings.Fields(strings.Repeat("a ", 1000))...))
	r.mem().Fill()
	for offset := range int64(1000) { // several times what the manifest's files hold
		equal(t, "start", r.deleteRecords("t", offset).LowWatermark, offset)
	}
	r.eachRestart(func() { equal(t, "records", r.read("t", uncommitted), "999:a") })
}

func TestCommitsOnATopicDeletedOnAFullDiskStayGone(t *testing.T) {
	underMemoryCap(t, func() {
		// Each bit puts a restart before one step.
		for restarts := range 1 << 4 {
			r := start(t, "create.topics=t:1,other:1")
			delete(r.settings, "create.topics")
			writer := r.initProducer("writer")
			r.commit("plain", "t", 5)
			r.commit("plain", "other", 6)
			r.commitIn(writer, "pending", "t", 7)
			for i, step := range []func(){
				func() {
					r.mem().Fill()
					wantCode(t, r.deleteTopic("t"), nil) // it has no records, so this frees nothing
					r.mem().Fill()
				},
				func() {
					wantCode(t, call[*kmsg.CreateTopicsResponse](r.client, createRequest("t", 1)).Topics[0].ErrorCode, kerr.KafkaStorageError)
				},
				func() {
					r.mem().SetCapacity(0)
					r.create("t")
					r.mem().Fill()
				},
				func() {
					r.mem().SetCapacity(0)
					r.end(writer, true)
				},
			} {
				if step(); restarts>>i&1 == 1 {
					r.restartOn(r.mem().AfterPowerLoss(0))
				}
			}
			r.eachRestart(func() {
				equal(t, "commits", []int64{r.committed("plain", "t"), r.committed("pending", "t"), r.committed("plain", "other")}, []int64{-1, -1, 6})
			})
		}
	})
}

func TestAFullDiskGivesErrorsLosesNothingAndCanBeEmptied(t *testing.T) {
	for _, room := range []int64{150_000, 150_700, 151_300} { // the segment or the WAL may be the first to fail
		r := start(t, "create.topics=t:1,other:1")
		r.commit("g", "t", 1)
		r.mem().SetCapacity(r.mem().Used() + room)
		var acknowledged int64
		for _, size := range []int{1000, 1} {
			for {
				result := r.tryProduce("t", r.batch(strings.Repeat("x", size)))
				if result.ErrorCode != 0 {
					wantCode(t, result.ErrorCode, kerr.KafkaStorageError)
					wantText(t, *result.ErrorMessage, "no space left")
					break
				}
				equal(t, "offset", result.BaseOffset, acknowledged)
				acknowledged++
			}
		}
		if err := kerr.ErrorForCode(r.tryCommit("g", "t", 2)); !kerr.IsRetriable(err) {
			t.Fatalf("a commit on a full disk gave %v", err)
		}
		equal(t, "commit", r.committed("g", "t"), 1)
		for seed := range uint64(5) {
			after := startOn(t, r.mem().AfterPowerLoss(seed))
			equal(t, "records after a power cut", len(after.consume("t", uncommitted)), int(acknowledged))
		}

		full := r.mem().AfterKill()
		full.Fill()
		r.restartOn(full)
		full.Fill()
		wantCode(t, r.deleteRecords("t", -1).ErrorCode, nil)
		equal(t, "offset once there is room", r.produce("t", r.batch("again")), acknowledged)
		full.Fill()
		wantCode(t, r.deleteTopic("other"), nil)
	}
}
