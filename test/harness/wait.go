package harness

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Patience bounds every wait in the harness. It is far above what an idle
// machine needs, so that only a real failure reaches it.
const Patience = 3 * time.Minute

// Context returns a context that ends with the test, or after [Patience].
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually calls condition until it returns nil, and fails the test with the
// last error after [Patience].
func Eventually(t testing.TB, what string, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// EventuallyEqual calls get until it returns want.
func EventuallyEqual[T any](t testing.TB, what string, want T, get func() T, options ...cmp.Option) {
	t.Helper()
	Eventually(t, what, func() error {
		if diff := cmp.Diff(want, get(), options...); diff != "" {
			return fmt.Errorf("(-want +got):\n%s", diff)
		}
		return nil
	})
}
