// Command tidemark shows where Kafka consumers stand and moves them safely.
package main

import (
	"os"

	"example.com/tidemark/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
