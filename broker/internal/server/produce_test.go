package server

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk/memdisk"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/store"
	"example.com/tidemark/broker/internal/wire"
)

func TestALargeProduceReplyHoldsMemoryUntilItIsWritten(t *testing.T) {
	logs, err := store.Open(store.Config{
		Dir: memdisk.New(), Settings: settings.Store{RetentionCheck: time.Hour, CompactionCheck: time.Hour},
		Now: time.Now, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer logs.Close()
	for wantHeld, partitions := range map[bool][]kmsg.ProduceRequestTopicPartition{
		false: {{Records: make([]byte, 1<<20)}},
		true:  make([]kmsg.ProduceRequestTopicPartition, 10_000),
	} {
		req := &kmsg.ProduceRequest{Version: 9, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: "t", Partitions: partitions}}}
		rest := kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)[wire.PrefixSize:]
		c := &conn{Server: &Server{Config: Config{Store: logs}, replies: newReplyBudget()}, queue: make(chan func() error, 1)}
		b := body{wire.Borrow(len(rest)), share{giveBack: func() {}}}
		copy(b.Bytes, rest)
		err := c.startProduce(wire.Prefix{Remaining: int64(len(rest)), Key: kmsg.Produce, Version: req.Version}, b)
		if held := len(c.replies.large.holders) > 0; err != nil || held != wantHeld {
			t.Errorf("%d partitions: memory is held: %v, with error %v", len(partitions), held, err)
		}
		var client net.Conn
		c.socket, client = net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, client) }()
		if err := errors.Join((<-c.queue)(), c.socket.Close()); err != nil || len(c.replies.large.holders) > 0 {
			t.Errorf("%d partitions: the reply still holds memory, or failed with %v", len(partitions), err)
		}
	}
}
