package consumer_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"example.com/tidemark/consumer"
)

func TestASlowHandlerTakesPartitionsInTurn(t *testing.T) {
	c := start(t, consumer.ClassicProtocol, 2)
	c.write(append(numbered(0, 2000), numbered(1, 2000)...)...)
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	var order []int32 // from when both partitions have records at hand
	m := c.join(consumer.Config{OnEvent: ignoreEvents})
	check(t, m.Run(ctx, func(_ context.Context, r *consumer.Record) error {
		time.Sleep(2 * time.Millisecond) // the slow work
		if len(order) == 1 && order[0] == r.Partition {
			return nil
		}
		if order = append(order, r.Partition); len(order) == 20 {
			stop()
		}
		return nil
	}))
	if len(slices.Compact(slices.Clone(order))) != 20 {
		t.Errorf("the partitions came in the order %v", order)
	}
}

func TestAQuickHandlerIsMovedOrStoppedAtTheVeryNextRecord(t *testing.T) {
	c := start(t, consumer.ClassicProtocol, 1)
	c.write(numbered(0, 100)...)
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	var offsets []int64
	m := c.join(consumer.Config{OnEvent: ignoreEvents})
	check(t, m.Run(ctx, func(_ context.Context, r *consumer.Record) error {
		switch offsets = append(offsets, r.Offset); r.Offset {
		case 3:
			return m.Seek(r.TopicPartition(), 50)
		case 53:
			stop()
		}
		return nil
	}))
	if want := []int64{0, 1, 2, 3, 50, 51, 52, 53}; !slices.Equal(offsets, want) {
		t.Errorf("got offsets %v, want %v", offsets, want)
	}
	c.wantCommitted(0, 54)
}
