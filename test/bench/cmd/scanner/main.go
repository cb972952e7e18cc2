// Command scanner reads one partition up to an offset with bare franz-go, and prints the
// number of records.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	addr, topic := flag.String("addr", "", "the broker"), flag.String("topic", "", "the topic")
	partition, until := flag.Int("partition", 0, "its partition"), flag.Int64("until", 0, "the offset to stop at")
	flag.Parse()
	client, err := kgo.NewClient(kgo.SeedBrokers(*addr),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{*topic: {int32(*partition): kgo.NewOffset().AtStart()}}))
	if err != nil {
		log.Fatal(err)
	}
	var count, next int64
	for next < *until {
		fetches := client.PollFetches(context.Background())
		if err := fetches.Err(); err != nil {
			log.Fatal(err)
		}
		fetches.EachRecord(func(r *kgo.Record) { count, next = count+1, r.Offset+1 })
	}
	fmt.Println(count)
}
