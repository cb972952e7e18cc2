package broker_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker"
)

// A broker keeps its records from one start to the next.
func Example() {
	dir, err := os.MkdirTemp("", "tidemark")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for range 2 {
		offset, err := produceOne(dir)
		fmt.Println(offset, err)
	}
	// Output:
	// 0 <nil>
	// 1 <nil>
}

func produceOne(dataDir string) (offset int64, err error) {
	b, err := broker.Start(broker.Config{DataDir: dataDir, Listen: "127.0.0.1:0", Topics: map[string]int32{"orders": 1}})
	if err != nil {
		return 0, err
	}
	defer b.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	record, err := client.ProduceSync(context.Background(), &kgo.Record{Topic: "orders", Value: []byte("one")}).First()
	return record.Offset, err
}
