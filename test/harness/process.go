package harness

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a running [Command].
type Process struct {
	command        Command
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr transcript
	fed            chan struct{} // closed once Command.Stdin is written
	exited         chan struct{}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns all that the process has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns all that the process has written to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Lines returns the complete lines of standard output so far.
func (p *Process) Lines() []string {
	lines := strings.Split(p.Stdout(), "\n")
	return lines[:len(lines)-1]
}

// Send writes one line to standard input.
func (p *Process) Send(t testing.TB, line string) {
	t.Helper()
	<-p.fed
	if _, err := io.WriteString(p.stdin, line+"\n"); err != nil {
		t.Fatalf("%s: %v", p.command, err)
	}
}

// CloseStdin ends standard input, after what [Command.Stdin] holds.
func (p *Process) CloseStdin() {
	go func() {
		<-p.fed
		p.stdin.Close()
	}()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Await is [Eventually], but fails at once if the process ends first.
func (p *Process) Await(t testing.TB, what string, condition func() error) {
	t.Helper()
	Eventually(t, what, func() error {
		t.Helper()
		exited := p.Exited()
		err := condition()
		if err != nil && exited {
			t.Fatalf("waiting for %s (%v), but %s ended with %s", what, err, p.command, p.Wait(t))
		}
		return err
	})
}

// AwaitOutput waits until standard output or standard error contains text.
func (p *Process) AwaitOutput(t testing.TB, text string) {
	t.Helper()
	p.Await(t, "the output "+text, func() error {
		stdout, stderr := p.Stdout(), p.Stderr()
		if strings.Contains(stdout, text) || strings.Contains(stderr, text) {
			return nil
		}
		return errors.New("not in\n" + outputTails(stdout, stderr))
	})
}

// Signal sends a signal to the process.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatalf("%s: signal %v: %v", p.command, signal, err)
	}
}

// Stop sends SIGTERM and waits for the process to end.
func (p *Process) Stop(t testing.TB) Result {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	return p.Wait(t)
}

// Kill sends SIGKILL, unless the process has ended, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process is gone.
	<-p.exited
}

// Wait waits for the process to end by itself.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	timeout := cmp.Or(p.command.Timeout, Patience)
	select {
	case <-p.exited:
	case <-time.After(timeout):
		p.Kill()
		t.Fatalf("%s: still running after %v\n%s", p.command, timeout, outputTails(p.Stdout(), p.Stderr()))
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), ExitCode: p.cmd.ProcessState.ExitCode()}
}

func (p *Process) finish(t testing.TB) {
	p.Kill()
	p.logIfFailed(t)
}

func (p *Process) logIfFailed(t testing.TB) {
	if t.Failed() {
		t.Logf("%s\n%s", p.command, outputTails(p.Stdout(), p.Stderr()))
	}
}

// transcript collects output that is read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (w *transcript) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *transcript) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.String()
}
