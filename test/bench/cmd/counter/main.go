// Command counter reads a number of records from a topic with bare franz-go, in no group.
package main

import (
	"context"
	"flag"
	"log"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	broker, topic := flag.String("broker", "", "host:port"), flag.String("topic", "", "the topic to read")
	left := flag.Int("records", 0, "how many records the topic holds")
	flag.Parse()
	client, err := kgo.NewClient(kgo.SeedBrokers(*broker), kgo.ConsumeTopics(strings.Split(*topic, ",")...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for err == nil && *left > 0 {
		fetches := client.PollFetches(context.Background())
		*left, err = *left-fetches.NumRecords(), fetches.Err()
	}
	if err != nil || *left != 0 {
		log.Fatalf("%d records are left: %v", *left, err)
	}
}
