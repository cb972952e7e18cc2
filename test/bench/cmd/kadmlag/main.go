// Command kadmlag calls kadm.Lag for each line of its input, and prints the rows, their total lag
// and the nanoseconds that the call took.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(os.Args[1:]...))
	if err != nil {
		log.Fatal(err)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		started := time.Now()
		lags, err := admin.Lag(context.Background())
		took := time.Since(started)
		if err = errors.Join(err, lags.Error()); err != nil {
			log.Fatal(err)
		}
		rows, total := 0, int64(0)
		for _, group := range lags {
			for _, partitions := range group.Lag {
				rows += len(partitions)
			}
			total += group.Lag.Total()
		}
		fmt.Println(rows, total, took.Nanoseconds())
	}
}
