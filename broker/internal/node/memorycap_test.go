package node_test

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

func underRace() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// fewerUnderRace returns count, or a quarter of it under the race detector, which is far slower.
func fewerUnderRace(count int) int {
	if underRace() {
		return count / 4
	}
	return count
}

// underMemoryCap runs a test in a process of its own, which the system ends if it asks for over
// 896 MiB. That counts the test's clients and its disk in memory too.
func underMemoryCap(t *testing.T, test func()) {
	const marker = "TIDEMARK_TEST_CAPPED"
	if os.Getenv(marker) != "" || runtime.GOOS != "linux" || underRace() { // the detector's shadow memory would count
		test()
		return
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 917504 && exec "$0" "$@"`, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1", "GOMAXPROCS=4") // each thread's stack counts
	if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v:\n%.4000s", err, output)
	}
}
