// Package cli is the tidemark command line, one file a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/tidemark/internal/cli/pacer"
	"example.com/tidemark/internal/text"
)

// Env is all that a command knows of its process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	Environ        []string // for the broker's KAFKA_* variables, whose names are not known in advance
	Now            func() time.Time
}

// Main runs the command line of this process and returns its exit code. The
// first interrupt asks the command to stop, and a second one ends the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if os.Getenv("GOGC") == "" {
		pacer.Start()
	}
	return Run(ctx, os.Args, Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Environ: os.Environ(), Now: time.Now})
}

// Run runs one command and returns its exit code. As in os.Args, args starts
// with the program's name.
func Run(ctx context.Context, args []string, env Env) int {
	if isKafkaTool(args[0]) {
		return runAsKafkaTool(ctx, args[1:], env)
	}
	a := &app{Env: env}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args[1:]...)) // cobra reads os.Args when given nil
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	var exit *exitError
	if !errors.As(err, &exit) {
		// Commands mark all their errors, so this one is cobra's, about the arguments.
		exit = &exitError{code: exitUsage, err: err}
	}
	if exit.err != nil {
		fmt.Fprintf(a.Stderr, "tidemark: %s\n", text.SafeLines(strings.TrimSpace(err.Error())))
	}
	if exit.code == exitUsage {
		fmt.Fprintf(a.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return exit.code
}

// app is the receiver of every command's constructor.
type app struct {
	Env
}

// without returns an app for which these variables are not set.
func (a *app) without(variables ...string) *app {
	hidden := &app{Env: a.Env}
	hidden.Getenv = func(name string) string {
		if slices.Contains(variables, name) {
			return ""
		}
		return a.Getenv(name)
	}
	return hidden
}

// warnf prints one line on standard error.
func (a *app) warnf(format string, args ...any) {
	fmt.Fprintf(a.Stderr, "warning: %s\n", text.Safe(fmt.Sprintf(format, args...)))
}
