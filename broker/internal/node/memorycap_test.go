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

// underMemoryCap runs a test in a process of its own, which the system ends if it asks for over
// 896 MiB. That counts the test's clients and its disk in memory too.
func underMemoryCap(t *testing.T, test func()) {
	const marker = "TIDEMARK_TEST_CAPPED"
	info, _ := debug.ReadBuildInfo()
	hasShadowMemory := info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if os.Getenv(marker) != "" || runtime.GOOS != "linux" || hasShadowMemory {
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
