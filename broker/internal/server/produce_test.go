package server

import (
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk/memdisk"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/store"
	"example.com/tidemark/broker/internal/wire"
)

func TestOnlyProducesWithSmallRepliesArePipelined(t *testing.T) {
	logs, err := store.Open(store.Config{
		Dir: memdisk.New(), Settings: settings.Store{RetentionCheck: time.Hour, CompactionCheck: time.Hour},
		Now: time.Now, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer logs.Close()
	for wantExclusive, partitions := range map[bool][]kmsg.ProduceRequestTopicPartition{
		false: {{Records: make([]byte, 1<<20)}},
		true:  make([]kmsg.ProduceRequestTopicPartition, 10_000),
	} {
		req := &kmsg.ProduceRequest{Version: 9, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: "t", Partitions: partitions}}}
		rest := kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)[wire.PrefixSize:]
		c := &conn{Server: &Server{Config: Config{Store: logs}}, queue: make(chan func() error, 1)}
		b := body{wire.Borrow(len(rest)), share{giveBack: func() {}}}
		copy(b.Bytes, rest)
		err := c.startProduce(wire.Prefix{Remaining: int64(len(rest)), Key: kmsg.Produce, Version: req.Version}, b)
		if err != nil || c.exclusive != wantExclusive {
			t.Errorf("%d partitions: exclusive is %v, with error %v", len(partitions), c.exclusive, err)
		}
	}
}
