package cli

import (
	"errors"
	"fmt"
)

const (
	exitDone   = 0
	exitFailed = 1 // wholly or in part; any plain error of a command
	exitUsage  = 2
	exitNotMet = 3 // the condition that was asked about does not hold
)

// exitError carries an exit code. With no err, Run prints nothing: the command
// has already said what went wrong.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usageErrorf reports a mistake in the arguments.
func usageErrorf(format string, args ...any) error {
	return &exitError{code: exitUsage, err: fmt.Errorf(format, args...)}
}

// withExitCode marks a command's error as a failure, unless it has a code.
func withExitCode(err error) error {
	var exit *exitError
	if err == nil || errors.As(err, &exit) {
		return err
	}
	return &exitError{code: exitFailed, err: err}
}
