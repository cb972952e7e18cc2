// Command observed is tidemark with Go's profiler served at $PPROF_ADDR, so that the soak can
// count goroutines.
package main

import (
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"

	"example.com/tidemark/internal/cli"
)

func main() {
	if addr := os.Getenv("PPROF_ADDR"); addr != "" {
		go func() { log.Fatal(http.ListenAndServe(addr, nil)) }()
	}
	os.Exit(cli.Main())
}
