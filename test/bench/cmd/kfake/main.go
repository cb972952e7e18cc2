// Command kfake runs franz-go's test broker on disk until it is killed.
package main

import (
	"flag"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	port := flag.Int("port", 0, "port on loopback")
	dir := flag.String("data-dir", "", "where to keep the data")
	sync := flag.Bool("sync", false, "sync each write before acknowledging it")
	flag.Parse()
	options := []kfake.Opt{kfake.Ports(*port), kfake.DataDir(*dir)}
	if *sync {
		options = append(options, kfake.SyncWrites())
	}
	if _, err := kfake.NewCluster(options...); err != nil {
		log.Fatal(err)
	}
	select {}
}
