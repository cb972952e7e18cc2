package release

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// fixtures are files in released formats, with their digests. Each lies beside the package that
// reads it, whose tests check every field. Here they are kept from being edited, and are opened as
// a user would. The broker's data directory is tested in broker/internal/node.
var fixtures = map[string]string{
	"testdata/v1.db.gz":               "026abc9d8ff2f48b",
	"testdata/v2.db.gz":               "e8ce995c6a2631ea",
	"testdata/state-v1.json":          "083a4f9ee926ee31",
	"testdata/tidemark.yaml":          "501776c1bcf231ce",
	"testdata/v1/journal/000001.json": "79ac09e1ea065c5a",
	"testdata/v1/0000000001.commits":  "dfe745b961bd00e3",
	"testdata/v1/0000000002.commits":  "1d9550c5708a8514",
	"testdata/v1/kept.commits":        "bf2606bb079c3311",
	"testdata/topic-v1.jsonl":         "b9409b75a68e0da0",
	"testdata/backup-v1.json":         "adea5d2223ddd4d1",
	"testdata/backup-v2.json":         "da0192dac34da9b2",
	"testdata/v2/journal/000001.json": "dfa6b9e66d8c75e0",
	"testdata/saved-record-v1.json":   "a67a13fc7889c865",
}

func digest(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(data)) }

// fixture finds a file in whichever package holds it.
func fixture(t *testing.T, name string) (data []byte) {
	t.Helper()
	must(t, filepath.WalkDir("../internal", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && data == nil && strings.HasSuffix(filepath.ToSlash(path), "/"+name) {
			data, err = os.ReadFile(path)
		}
		return err
	}))
	if digest(data) != fixtures[name] {
		t.Fatalf("%s has gone or was edited; a new version of a format needs a fixture of its own", name)
	}
	return data
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestFixturesAreAsReleased(t *testing.T) {
	for name := range fixtures {
		fixture(t, name)
	}
}

func TestStoredJournalAndBackupOpen(t *testing.T) {
	s := newScene(t)
	write(t, filepath.Join(s.runner.Env["TIDEMARK_STATE_DIR"], "journal", "000001.json"), fixture(t, "testdata/v1/journal/000001.json"))
	s.runBoth("group history billing --id 1")
	write(t, filepath.Join(s.dir, "backup.json"), fixture(t, "testdata/backup-v1.json"))
	s.run("group restore DIR/backup.json --group billing -o json")
	s.expectTranscript("stored")
}

func TestStoredConfigurationOpens(t *testing.T) {
	s := newScene(t)
	s.runner.Env["SLACK_URL"] = "http://127.0.0.1:0"
	config := write(t, filepath.Join(s.dir, "tidemark.yaml"), fixture(t, "testdata/tidemark.yaml"))
	// The monitor must get past the file, but not start: a route in it leads off this machine.
	res := s.runner.Expect(t, 1, "monitor", "--config", config, "--http", "127.0.0.1:0", "--data-dir", filepath.Join(config, "below"))
	if !strings.Contains(res.Stderr, "cannot create the data directory") {
		t.Error(res)
	}
}

func TestStoredHistoryAndAlertStateOpen(t *testing.T) {
	s := newScene(t)
	unzipped, err := gzip.NewReader(bytes.NewReader(fixture(t, "testdata/v1.db.gz")))
	must(t, err)
	history, err := io.ReadAll(unzipped)
	must(t, err)
	// The files' names are part of the format.
	const clusterID = "cluster-a"
	address := filepath.Join(s.dir, "address-"+digest([]byte(s.broker.Addr())))
	write(t, filepath.Join(s.dir, "history-"+digest([]byte(clusterID))+".db"), history)
	write(t, address+".cluster", []byte(clusterID))
	write(t, address+".alerts.json", fixture(t, "testdata/state-v1.json"))

	var delivered atomic.Pointer[string]
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("fedcba9876543210")) {
			delivered.Store(new(string(body)))
		}
	}))
	t.Cleanup(receiver.Close)
	config := write(t, filepath.Join(s.dir, "tidemark.yaml"), fmt.Appendf(nil, "alerts: [{type: webhook, url: %q}]", receiver.URL))

	s.broker.Stop() // so that all the monitor knows is from the disk
	m := s.startMonitor(time.Date(2026, 3, 1, 0, 1, 0, 0, time.UTC), "--config", config, "--timeout", "100ms")
	s.await("the alert that was waiting in the outbox", func() bool { return delivered.Load() != nil })
	expectSurface(t, "json-webhook", jsonFields(t, "webhook", *delivered.Load()))
	_, page := m.request(http.MethodGet, "/group?name=billing")
	for _, event := range []string{"It is stuck.", "It lost 5."} {
		if !strings.Contains(page, event) {
			t.Errorf("the event %q is missing from:\n%s", event, page)
		}
	}
}
