// Command stopwatch runs a program with its output in a file, and prints what it cost as JSON.
// Linux counts a parent's memory in its child's peak, so the parent has to be this small.
package main

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"example.com/tidemark/test/bench/measure"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: stopwatch OUTPUT PROGRAM [ARG...]")
	}
	cost, err := run(os.Args[1], exec.Command(os.Args[2], os.Args[3:]...))
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(cost)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(outputFile string, cmd *exec.Cmd) (cost measure.Finished, err error) {
	output, err := os.Create(outputFile)
	if err != nil {
		return cost, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, os.Stderr
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return cost, err
	}
	cost.Wall = time.Since(started)
	cost.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	cost.Peak = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
	self, err := measure.Of(os.Getpid()) // which has taken over the child's count of bytes
	cost.Read = self.Read
	return cost, err
}
