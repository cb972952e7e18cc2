package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Command describes a program to run.
type Command struct {
	Path    string
	Args    []string
	Env     []string // the whole environment; of two values for a name, the last counts
	Dir     string
	Stdin   string
	Timeout time.Duration // for Run and Wait; zero means Patience
}

// Result is what a finished program left behind.
type Result struct {
	Stdout, Stderr string
	ExitCode       int // -1 if a signal ended it
}

// Program describes a command that inherits the test's environment.
func Program(path string, args ...string) Command {
	return Command{Path: path, Args: args, Env: os.Environ()}
}

// WithArgs returns the command with more arguments.
func (c Command) WithArgs(args ...string) Command {
	c.Args = slices.Concat(c.Args, args)
	return c
}

// WithEnv returns the command with more NAME=value variables.
func (c Command) WithEnv(variables ...string) Command {
	c.Env = slices.Concat(c.Env, variables)
	return c
}

// WithStdin returns the command with the given standard input.
func (c Command) WithStdin(input string) Command {
	c.Stdin = input
	return c
}

// In returns the command with another working directory.
func (c Command) In(dir string) Command {
	c.Dir = dir
	return c
}

// String names the command in failures, leaving out the JVM's many options.
func (c Command) String() string {
	args := c.Args
	if i := slices.Index(args, "-cp"); i >= 0 && i+2 < len(args) {
		args = args[i+2:]
	}
	return filepath.Base(c.Path) + " " + strings.Join(args, " ")
}

// Run runs the command to its end, whatever its exit code.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	p := c.launch(t)
	p.CloseStdin()
	return p.Wait(t)
}

// Output runs the command, requires exit code 0 and returns standard output.
func (c Command) Output(t testing.TB) string {
	t.Helper()
	result := c.Run(t)
	if result.ExitCode != 0 {
		t.Fatalf("%s: %s", c, result)
	}
	return result.Stdout
}

// Start runs the command in the background, with its standard input open. It is
// killed when the test ends, and its last output is logged if the test failed.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	p := c.launch(t)
	t.Cleanup(func() { p.finish(t) })
	return p
}

func (c Command) launch(t testing.TB) *Process {
	t.Helper()
	requireMain(t)
	cmd := exec.Command(c.Path, c.Args...)
	p := &Process{command: c, cmd: cmd, exited: make(chan struct{}), fed: make(chan struct{})}
	cmd.Env = append([]string{}, c.Env...) // A nil Env would inherit.
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, &p.stdout, &p.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: suite.processGroup}
	cmd.WaitDelay = 10 * time.Second // A grandchild may hold the output open.

	var err error
	p.stdin, err = cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	go func() {
		defer close(p.fed)
		_, _ = io.WriteString(p.stdin, c.Stdin) // A program may exit without reading.
	}()
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Result reports the exit code.
	}()
	return p
}

// String gives the exit code and the end of the output, for failure messages.
func (r Result) String() string {
	return fmt.Sprintf("exit code %d\n%s", r.ExitCode, outputTails(r.Stdout, r.Stderr))
}

func outputTails(stdout, stderr string) string {
	return fmt.Sprintf("--- stdout\n%s--- stderr\n%s", tail(stdout), tail(stderr))
}

func tail(text string) string {
	const keep = 6000
	if len(text) > keep {
		return "..." + text[len(text)-keep:]
	}
	return text
}
