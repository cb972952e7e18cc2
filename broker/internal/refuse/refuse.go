// Package refuse makes errors that a client can be told: a Kafka error code and its cause.
package refuse

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type refusal struct {
	kind  *kerr.Error
	cause error
}

func (r *refusal) Error() string   { return r.cause.Error() }
func (r *refusal) Unwrap() []error { return []error{r.kind, r.cause} }

// With returns an error of the given kind. Its message is formatted as by fmt.Errorf.
func With(kind *kerr.Error, format string, args ...any) error {
	return &refusal{kind: kind, cause: fmt.Errorf(format, args...)}
}

// Code returns the Kafka error code for err, and 0 for nil.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	return kerr.UnknownServerError.Code
}

// Fields returns err as the code and message fields of a response.
func Fields(err error) (code int16, message *string) {
	if err == nil {
		return 0, nil
	}
	return Code(err), new(err.Error())
}
