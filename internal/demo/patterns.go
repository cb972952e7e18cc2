package demo

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// checkpoint reads as a Flink job does: it never joins the group, and commits only now and then.
func (v *supervisor) checkpoint(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(v.addr), kgo.ClientID(v.group+"-1"))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	fetched, err := admin.FetchOffsets(ctx, v.group)
	if err != nil {
		return err
	}
	position := fetched.Offsets()
	client.AddConsumePartitions(position.KOffsets())
	for ctx.Err() == nil {
		period, end := context.WithTimeout(ctx, v.checkpointEvery)
		for period.Err() == nil {
			for r := range client.PollFetches(period).RecordsAll() {
				position.AddOffset(r.Topic, r.Partition, r.Offset+1, r.LeaderEpoch)
			}
		}
		end()
		if err := admin.CommitAllOffsets(ctx, v.group, position); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// storm runs a steady member, and a second one that keeps dropping out and joining again.
func (v *supervisor) storm(ctx context.Context) error {
	var unsteady sync.WaitGroup
	defer unsteady.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	unsteady.Go(func() {
		for pause(ctx, v.dropOutAfter/4) {
			life, end := context.WithTimeout(ctx, v.dropOutAfter)
			_ = v.consumeAs(life, v.group+"-2") // however it ends, it starts again
			end()
		}
	})
	return v.consumeAs(ctx, v.group+"-1")
}
