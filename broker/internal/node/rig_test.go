package node_test

import (
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/goleak"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
	"example.com/tidemark/broker/internal/node"
	"example.com/tidemark/broker/internal/settings"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	waitTimeout = time.Minute
	day         = 24 * time.Hour
)

// epoch is where each test's clock starts. It stands still until the test moves it.
var epoch = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// rig is a broker on a disk that the test controls, with one connection to it.
type rig struct {
	*client
	dir       disk.FS
	settings  map[string]string
	noSync    bool
	openFiles int
	// tolerate, if set, says whether a failed start or stop was due to an injected fault.
	tolerate func(error) bool
	clock    atomic.Int64
	node     *node.Node
	log      logBuffer
}

// pairs reads "key=value" words.
func pairs(words ...string) map[string]string {
	m := map[string]string{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		m[key] = value
	}
	return m
}

func newRig(t testing.TB, dir disk.FS, words ...string) *rig {
	r := &rig{client: &client{t: t}, dir: dir, settings: pairs("group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=2",
		"transaction.state.log.num.partitions=2", "log.cleaner.backoff.ms=3600000", "listeners=PLAINTEXT://127.0.0.1:0")}
	r.openFiles = 1 << 20
	maps.Copy(r.settings, pairs(words...))
	r.clock.Store(epoch.UnixMilli())
	return r
}

// start starts a broker on a new disk in memory.
func start(t testing.TB, words ...string) *rig { return startOn(t, memdisk.New(), words...) }

func startOn(t testing.TB, dir disk.FS, words ...string) *rig {
	t.Helper()
	r := newRig(t, dir, words...)
	r.mustOpen()
	t.Cleanup(r.abandon)
	return r
}

func (r *rig) open() error {
	loaded, err := settings.Load(settings.Sources{Explicit: r.settings})
	if err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(&r.log, nil))
	started, err := node.Start(node.Config{Settings: loaded, Dir: r.dir, Sync: !r.noSync, OpenFiles: r.openFiles, Now: r.now, Logger: logger})
	if err == nil {
		r.node, r.client = started, dial(r.t, started.Listeners[0].Bind.String())
	}
	return err
}

func (r *rig) mustOpen() {
	r.t.Helper()
	err := r.open()
	if err != nil && r.tolerate != nil && r.tolerate(err) {
		err = r.open()
	}
	noError(r.t, err)
}

func (r *rig) mem() *memdisk.Disk { return r.dir.(*memdisk.Disk) }
func (r *rig) now() time.Time     { return time.UnixMilli(r.clock.Load()) }
func (r *rig) addr() string       { return r.node.Listeners[0].Bind.String() }

func (r *rig) advance(d time.Duration) {
	r.t.Helper()
	r.clock.Add(d.Milliseconds())
	noError(r.t, r.node.CatchUp())
}

func (r *rig) stop() {
	r.t.Helper()
	r.conn.Close()
	if err := r.node.Close(); err != nil && (r.tolerate == nil || !r.tolerate(err)) {
		r.t.Fatal(err)
	}
}

// abandon stops a broker whose fate no longer matters.
func (r *rig) abandon() {
	r.conn.Close()
	_ = r.node.Close()
}

func (r *rig) restart() {
	r.t.Helper()
	r.stop()
	r.mustOpen()
}

// restartOn starts again from a copy of the disk, such as a crash leaves.
func (r *rig) restartOn(image *memdisk.Disk) {
	r.t.Helper()
	r.mem().BeforeChange(nil)
	r.mem().BeforeOpen(nil)
	r.abandon()
	r.dir = image
	r.mustOpen()
}

// eachRestart runs check on the running broker, after a power cut, and after a clean restart.
func (r *rig) eachRestart(check func()) {
	r.t.Helper()
	check()
	r.restartOn(r.mem().AfterPowerLoss(1))
	check()
	r.restart()
	check()
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	eventually(r.t, "the log says "+text, func() bool { return strings.Contains(r.log.String(), text) })
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantCode(t testing.TB, code int16, want *kerr.Error) {
	t.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantText(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Fatalf("want %q in: %v", part, got)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	poll, deadline := time.Tick(2*time.Millisecond), time.After(waitTimeout)
	for !holds() {
		select {
		case <-poll:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
