// The race detector makes sync.Pool drop what it holds, so its counts are not the binary's.
//go:build !race

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Every command pays for every package's initialisation, and scripts run the drop-in in loops.
// What is costly to build, such as a pattern with a counted repeat, belongs in a sync.OnceValue.
func TestPackagesDoLittleBeforeMain(t *testing.T) {
	const mostForOne, mostForAll = 256 << 10, 2 << 20
	// The test binary has the same packages as the command.
	self := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$")
	self.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := self.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, trace)
	}
	total := 0
	for line := range strings.Lines(string(trace)) {
		var name string
		var began, took float64
		var bytes int
		if _, err := fmt.Sscanf(line, "init %s @%f ms, %f ms clock, %d bytes", &name, &began, &took, &bytes); err != nil {
			continue
		}
		if total += bytes; bytes > mostForOne {
			t.Errorf("%s allocates %d bytes as it is initialised, and may take %d", name, bytes, mostForOne)
		}
	}
	if t.Logf("%d bytes in all", total); total == 0 || total > mostForAll {
		t.Errorf("the packages allocate %d bytes as they are initialised, and may take %d", total, mostForAll)
	}
}
