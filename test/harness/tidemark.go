package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// Root returns the directory of the checkout under test.
func Root(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(Program("go", "list", "-m", "-f", "{{.Dir}}", "example.com/tidemark").Output(t))
}

// Binary returns the path of a tidemark binary, built once for each test binary.
func Binary(t testing.TB) string {
	t.Helper()
	return suite.binary.get(t, func() string { return goBuild(t, Root(t), "./cmd/tidemark") })
}

var programs sync.Map // package path to its *once[string]

// GoProgram describes a run of a main package, given relative to the test's
// directory and built once for each test binary.
func GoProgram(t testing.TB, pkg string, args ...string) Command {
	t.Helper()
	binary, _ := programs.LoadOrStore(pkg, new(once[string]))
	return Program(binary.(*once[string]).get(t, func() string { return goBuild(t, ".", pkg) }), args...)
}

func goBuild(t testing.TB, dir, pkg string) string {
	t.Helper()
	binary := filepath.Join(suiteDir(t, "bin"), filepath.Base(pkg))
	build := Program("go", "build", "-o", binary, pkg).In(dir)
	build.Timeout = installTimeout
	build.Output(t)
	return binary
}

var homes sync.Map // testing.TB to its home directory

// Tidemark describes a run of the tidemark binary that sees only PATH and HOME.
// Each test and subtest has a home of its own, so the commands of one test share
// an undo journal. [Cluster.Tidemark] also points it at a cluster.
func Tidemark(t testing.TB, args ...string) Command {
	t.Helper()
	home, ok := homes.Load(t)
	if !ok {
		home, _ = homes.LoadOrStore(t, suiteDir(t, "home"))
	}
	return Command{Path: Binary(t), Args: args, Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home.(string)}}
}

// StartEmbedded runs "tidemark broker" until the test ends.
func StartEmbedded(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	return startEmbedded(t, newConfig(options), t.TempDir()).ownedBy(t)
}

// SharedEmbedded returns the "tidemark broker" that the package's tests share.
func SharedEmbedded(t testing.TB) *Cluster {
	t.Helper()
	return suite.embedded.get(t, func() *Cluster {
		return startEmbedded(t, newConfig(suite.options), suiteDir(t, "embedded"))
	})
}

func startEmbedded(t testing.TB, cfg config, dir string) *Cluster {
	t.Helper()
	if cfg.nodes != 1 {
		t.Fatalf("the embedded broker is one node, not %d", cfg.nodes)
	}
	n := &Node{DataDir: filepath.Join(dir, "data"), addrs: map[string]string{}}
	for _, l := range cfg.listeners {
		n.addrs[l.name] = "127.0.0.1:0"
	}
	broker := Tidemark(t, "broker", "--data-dir", n.DataDir)
	n.command = func() Command { return broker.WithArgs(embeddedFlags(cfg, n.addrs)...) }
	n.awaitReady = func(t testing.TB) { awaitEmbedded(t, n) }

	c := &Cluster{Kind: Embedded, nodes: []*Node{n}}
	c.boot(t, cfg)
	return c
}

func embeddedFlags(cfg config, addrs map[string]string) []string {
	var flags []string
	var listeners map[string]string
	if len(cfg.listeners) == 1 {
		flags = []string{"--listen", addrs[plaintext]}
	} else {
		listeners = listenerSettings(cfg.listeners, addrs)
	}
	for _, assignment := range assignments(listeners, cfg.settings) {
		flags = append(flags, "--set", assignment)
	}
	for name, partitions := range cfg.topics {
		flags = append(flags, "--topic", fmt.Sprintf("%s:%d", name, partitions))
	}
	return flags
}

var listeningLine = regexp.MustCompile(`(?m)^Broker listening on (\S+) \((\w+)\)\n`)

// awaitEmbedded waits for the broker to print its addresses, and keeps them.
func awaitEmbedded(t testing.TB, n *Node) {
	t.Helper()
	n.process.Await(t, "the embedded broker to start", func() error {
		lines := listeningLine.FindAllStringSubmatch(n.process.Stdout(), -1)
		if len(lines) < len(n.addrs) {
			return fmt.Errorf("%d of %d listeners are ready", len(lines), len(n.addrs))
		}
		for _, line := range lines {
			n.addrs[line[2]] = line[1]
		}
		return nil
	})
}
