package connect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestAValidTokenIsKeptWhileTheEndpointIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		issued := 0
		cache := &tokenCache{backoff: 100 * time.Millisecond, retryFor: 10 * time.Second}
		cache.fetch = func(context.Context) (string, time.Duration, error) {
			if down.Load() {
				time.Sleep(credentialTimeout)
				return "", 0, passingError{errors.New("timed out")}
			}
			issued++
			return fmt.Sprint("t", issued), 100 * time.Second, nil
		}
		start := time.Now()
		at := func(second time.Duration, isDown bool, want string) {
			t.Helper()
			time.Sleep(second*time.Second - time.Since(start))
			down.Store(isDown)
			got, err := cache.token(t.Context())
			if waited := time.Since(start) - second*time.Second; got != want || (err != nil) != (want == "") || err == nil && waited > renewalPatience {
				t.Errorf("at %d s: got %q, %v after %s; want %q", second, got, err, waited, want)
			}
		}
		at(0, false, "t1")
		at(81, true, "t1")
		at(88, true, "t1")
		at(92, false, "t2")
		at(200, true, "")
	})
}

func TestAResetOnWindowsKeepsItsHints(t *testing.T) {
	s := &Settings{config: &config{}}
	for _, number := range []syscall.Errno{windowsAborted, windowsReset} {
		reset := &net.OpError{Op: "read", Err: os.NewSyscallError("wsarecv", number)}
		for at, want := range map[progress]string{
			{stage: handshaking}:                       "did not answer in TLS",
			{stage: greeting, certificate: noneToSend}: "wants a client certificate",
			{stage: talking}:                           "if it wants a login",
		} {
			if got := s.explainAt("kafka:9092", at, reset).text; !strings.Contains(got, want) {
				t.Errorf("error %d: got %q, want %q", number, got, want)
			}
		}
	}
}
