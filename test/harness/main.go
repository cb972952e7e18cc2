package harness

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
)

// suite is the state that the tests of one binary share.
var suite struct {
	dir          string // removed when the tests end
	processGroup int    // killed when the test binary ends
	options      []Option

	kafka, embedded once[*Cluster]
	binary          once[string]
}

// Main runs a package's tests and then stops all that they started. The options
// apply to [SharedKafka] and [SharedEmbedded].
func Main(m *testing.M, options ...Option) {
	if err := runSuite(m, options); err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M, options []Option) error {
	dir, err := os.MkdirTemp("", "tidemark-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// Every child joins the process group of this shell, which kills the group
	// once its input closes. That happens even if the test binary is killed.
	reaper := exec.Command("sh", "-c", `trap "" HUP; read -r _; kill -s KILL 0`)
	reaper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := reaper.StdinPipe()
	if err != nil {
		return err
	}
	if err := reaper.Start(); err != nil {
		return err
	}

	suite.dir, suite.processGroup, suite.options = dir, reaper.Process.Pid, options
	m.Run()

	lifeline.Close()
	_ = reaper.Wait() // It ends by its own SIGKILL.
	return nil
}

// suiteDir returns a new directory that lasts until the package's tests end.
func suiteDir(t testing.TB, name string) string {
	t.Helper()
	requireMain(t)
	dir, err := os.MkdirTemp(suite.dir, name+"-")
	check(t, err)
	return dir
}

func requireMain(t testing.TB) {
	t.Helper()
	if suite.dir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { harness.Main(m) }")
	}
}

// once is a value made by the first test that asks for it. If that test fails
// to make it, so do the rest, without repeating the slow attempt.
type once[T any] struct {
	sync.Once
	value T
	made  bool
	maker string
}

func (o *once[T]) get(t testing.TB, create func() T) T {
	t.Helper()
	o.Do(func() {
		o.maker = t.Name()
		o.value = create()
		o.made = true
	})
	if !o.made {
		t.Fatalf("shared setup failed in %s", o.maker)
	}
	return o.value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
