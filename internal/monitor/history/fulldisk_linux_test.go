package history

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// A limit on the size of files fails a write part of the way, as a full disk does. It holds
// for the whole process, so the test runs in one of its own.
func TestAFirstStartOnAFullDiskLeavesNoDamage(t *testing.T) {
	const variable = "TIDEMARK_TEST_FULL_DISK"
	if os.Getenv(variable) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	var roomy syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	for _, room := range []uint64{0, 4096, 10_000, 20_000} {
		dir := Dir{Path: t.TempDir(), Address: "kafka:9092", Size: MinSize}
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: roomy.Max}))
		_, err := dir.Open("cluster-a")
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
		if err == nil || !strings.Contains(err.Error(), "cannot create the history") {
			t.Fatalf("with room for %d bytes: %v", room, err)
		}
		s := openIn(t, dir.Path)
		add(t, s, everything)
		expectEverything(t, s)
	}
}
