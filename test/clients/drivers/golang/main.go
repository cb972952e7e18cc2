// Golang is the driver for the Go clients. Its first argument is "sarama",
// "franz-go" or "kafka-go", and ../README.md has the rest of the protocol.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const (
	heartbeatInterval = 500 * time.Millisecond
	commitInterval    = 200 * time.Millisecond
)

type client interface {
	produce(ctx context.Context, bootstrap, topic string, records []record) error
	consume(ctx context.Context, bootstrap, topic, group string) error
}

type record struct{ key, value []byte }

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	clients := map[string]client{"sarama": saramaClient{}, "franz-go": franzClient{}, "kafka-go": kafkaGoClient{}}
	switch {
	case len(args) == 4 && args[1] == "produce":
		return clients[args[0]].produce(ctx, args[2], args[3], readRecords())
	case len(args) == 5 && args[1] == "consume":
		return clients[args[0]].consume(ctx, args[2], args[3], args[4])
	}
	return fmt.Errorf("unknown command %q", args)
}

func readRecords() []record {
	var records []record
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		key, value, _ := strings.Cut(lines.Text(), ":")
		records = append(records, record{[]byte(key), []byte(value)})
	}
	return records
}

func printRecord(partition int32, offset int64, key, value []byte) {
	fmt.Printf("%d %d %s:%s\n", partition, offset, key, value)
}
