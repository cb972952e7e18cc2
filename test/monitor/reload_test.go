package monitor_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/tidemark/test/harness"
)

// tidemark.yaml stays as it is, so nothing but the signal can make the monitor read the new token.
func TestSIGHUPRereadsASecretsFile(t *testing.T) {
	t.Parallel()
	var accepted atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer renewed" {
			accepted.Store(true)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(receiver.Close)
	c := harness.StartEmbedded(t)
	c.CreateTopic(t, "orders", 1)
	produce(t, c, "orders", 0, 10, 10, time.Now().Add(-time.Hour))
	commit(t, c, "billing", "orders", 3)
	token := harness.WriteFile(t, "token", "expired\n")
	config := "alerts: [{type: webhook, hold: 0s, url: " + strconv.Quote(receiver.URL) + ", token_file: " + strconv.Quote(token) + "}]\n"
	m := startMonitor(t, c, "--window", "0", "--config", harness.WriteFile(t, "tidemark.yaml", config))
	m.AwaitOutput(t, "401")

	must(t, os.WriteFile(token, []byte("renewed\n"), 0o600))
	m.Signal(t, syscall.SIGHUP)
	m.Await(t, "the alert, with the new token", func() error {
		if !accepted.Load() {
			return errors.New("it has not come")
		}
		return nil
	})
	m.awaitSeries(t, verdict("billing", "stopped"), "tidemark_config_last_reload_successful 1")
}
