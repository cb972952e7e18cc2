// Package clitest runs tidemark commands inside a test's own process.
package clitest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tidemark/internal/cli"
)

// patience bounds every wait. It is generous, for loaded machines.
const patience = 2 * time.Minute

// Runner runs commands in an environment of its own. The zero value has no
// variables, an empty standard input and the real clock.
type Runner struct {
	Bootstrap string // sets TIDEMARK_BOOTSTRAP_SERVER
	Env       map[string]string
	Stdin     string
	Now       func() time.Time
	Program   string // the name that the binary runs under; tidemark if empty
}

// Result is what a finished command left behind.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\n--- stdout\n%s--- stderr\n%s", r.Code, r.Stdout, r.Stderr)
}

// Decode reads standard output as JSON.
func (r Result) Decode(t testing.TB, into any) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		t.Fatalf("standard output is not the JSON expected: %v\n%s", err, r)
	}
}

// Run runs a command to its end.
func (r Runner) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return r.Start(t, args...).Wait(t)
}

// Expect runs a command and fails the test unless it exits with code.
func (r Runner) Expect(t testing.TB, code int, args ...string) Result {
	t.Helper()
	res := r.Run(t, args...)
	if res.Code != code {
		t.Fatalf("tidemark %q: want exit code %d, got %s", args, code, res)
	}
	return res
}

// OK runs a command and fails the test unless it exits 0.
func (r Runner) OK(t testing.TB, args ...string) Result {
	t.Helper()
	return r.Expect(t, 0, args...)
}

// Start runs a command in the background, until the test ends at the latest.
func (r Runner) Start(t testing.TB, args ...string) *Process {
	ctx, cancel := context.WithCancel(context.Background())
	p := &Process{cancel: cancel, done: make(chan struct{})}
	env := cli.Env{Stdin: strings.NewReader(r.Stdin), Stdout: &p.stdout, Stderr: &p.stderr, Getenv: r.getenv, Now: r.Now}
	if env.Now == nil {
		env.Now = time.Now
	}
	if r.Program == "" {
		r.Program = "tidemark"
	}
	argv := append([]string{r.Program}, args...)
	go func() {
		defer close(p.done)
		p.code = cli.Run(ctx, argv, env)
	}()
	t.Cleanup(func() { p.Interrupt(t) })
	return p
}

func (r Runner) getenv(name string) string {
	if name == "TIDEMARK_BOOTSTRAP_SERVER" && r.Bootstrap != "" {
		return r.Bootstrap
	}
	return r.Env[name]
}

// Process is a command that may still be running.
type Process struct {
	stdout, stderr lockedBuffer
	cancel         context.CancelFunc
	done           chan struct{}
	code           int
}

// Stdout returns what the command has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the command has printed on standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Await waits until either stream contains want.
func (p *Process) Await(t testing.TB, want string) {
	t.Helper()
	deadline := time.After(patience)
	for over := false; !strings.Contains(p.Stdout(), want) && !strings.Contains(p.Stderr(), want); {
		if over {
			t.Fatalf("the command never printed %q\n--- stdout\n%s--- stderr\n%s", want, p.Stdout(), p.Stderr())
		}
		select {
		case <-p.done:
			over = true
		case <-deadline:
			over = true
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Wait waits for the command to end.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		t.Fatalf("the command did not end\n--- stdout\n%s--- stderr\n%s", p.Stdout(), p.Stderr())
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.code}
}

// Interrupt does what Ctrl-C does, and waits for the command to end.
func (p *Process) Interrupt(t testing.TB) Result {
	t.Helper()
	p.cancel()
	return p.Wait(t)
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
