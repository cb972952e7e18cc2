package consumer_test

import (
	"testing"
	"time"

	"example.com/tidemark/consumer"
)

func TestHazardACrashBeforeTheCommitRepeatsARecord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 3)
		m := c.join(consumer.Config{})
		check(t, m.Store(m.read(0)[0]))
		check(t, m.Commit(patient(t)))
		check(t, m.Store(m.read(1)[0])) // finished, but not committed
		m.kill()
		c.timeOutSessions()
		c.join(consumer.Config{}).read(1, 2)
	})
}

func TestHazardAutoStoreWithACrashLosesARecord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 3)
		m := c.join(consumer.Config{AutoStore: true, AutoCommitInterval: 10 * time.Millisecond})
		m.read(0, 1) // 1 is still being worked on when the timer commits it
		c.awaitCommitted(0, 2)
		m.kill()
		c.timeOutSessions()
		c.join(consumer.Config{}).read(2)
	})
}
