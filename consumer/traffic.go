package consumer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// traffic is franz-go's hook for each broker's connections. It counts for the statistics,
// and warns once for each outage.
type traffic struct {
	warn func(error)

	mu        sync.Mutex
	brokers   map[string]*brokerTraffic
	described time.Time // of the last Metadata response
}

type brokerTraffic struct {
	BrokerStats
	failing bool
	open    map[net.Conn]bool
}

var _ interface {
	kgo.HookBrokerConnect
	kgo.HookBrokerDisconnect
	kgo.HookBrokerE2E
} = (*traffic)(nil)

func newTraffic(warn func(error)) *traffic {
	return &traffic{warn: warn, described: time.Now(), brokers: make(map[string]*brokerTraffic)}
}

// broker needs t.mu.
func (t *traffic) broker(meta kgo.BrokerMetadata) *brokerTraffic {
	address := net.JoinHostPort(meta.Host, strconv.Itoa(int(meta.Port)))
	named := BrokerStats{Name: fmt.Sprintf("%s/%d", address, meta.NodeID), NodeID: meta.NodeID, NodeName: address, Source: "learned"}
	if meta.NodeID < 0 {
		named.Name, named.NodeID, named.Source = address+"/bootstrap", -1, "configured"
	}
	if t.brokers[named.Name] == nil {
		t.brokers[named.Name] = &brokerTraffic{BrokerStats: named, open: make(map[net.Conn]bool)}
	}
	return t.brokers[named.Name]
}

func (t *traffic) OnBrokerConnect(meta kgo.BrokerMetadata, _ time.Duration, conn net.Conn, err error) {
	if errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed) {
		return
	}
	t.mu.Lock()
	b := t.broker(meta)
	news := err != nil && !b.failing
	b.failing = err != nil
	b.Connects++
	if err == nil {
		b.open[conn] = true
	}
	t.mu.Unlock()
	if news {
		t.warn(fmt.Errorf("connecting to broker %s: %w", b.NodeName, err))
	}
}

func (t *traffic) OnBrokerDisconnect(meta kgo.BrokerMetadata, conn net.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.broker(meta)
	b.Disconnects++
	delete(b.open, conn)
}

func (t *traffic) OnBrokerE2E(meta kgo.BrokerMetadata, key int16, e kgo.BrokerE2E) {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.broker(meta)
	b.TxBytes += int64(e.BytesWritten)
	b.RxBytes += int64(e.BytesRead)
	switch {
	case e.WriteErr != nil:
		b.TxErrs++
	case e.ReadErr == nil:
		b.Tx++
		b.Rx++
		if key == kmsg.Metadata.Int16() {
			t.described = time.Now()
		}
	case errors.Is(e.ReadErr, context.Canceled):
		b.Tx++
	default:
		b.Tx++
		b.RxErrs++
	}
}

// addTo fills in the brokers and their totals, and returns t.described.
func (t *traffic) addTo(stats *Stats) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats.Brokers = make(map[string]BrokerStats)
	for name, b := range t.brokers {
		b.State = "DOWN"
		if len(b.open) > 0 {
			b.State = "UP"
		}
		stats.Brokers[name] = b.BrokerStats
		stats.Tx += b.Tx
		stats.TxBytes += b.TxBytes
		stats.Rx += b.Rx
		stats.RxBytes += b.RxBytes
	}
	return t.described
}
