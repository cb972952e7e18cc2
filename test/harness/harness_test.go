package harness_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

const abandonVariable = "HARNESS_TEST_ABANDON"

func TestMain(m *testing.M) { harness.Main(m) }

func TestKafkaNodeFreezesDiesAndReturnsWithItsData(t *testing.T) {
	t.Parallel()
	c := harness.StartKafka(t, harness.Topic("orders", 1))
	c.Kcat(t, "-P", "-t", "orders").WithStdin("one\ntwo\n").Output(t)

	c.Node(1).Freeze(t)
	harness.Eventually(t, "the node to stop answering", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if c.Client(t, kgo.RequestTimeoutOverhead(time.Second)).Ping(ctx) == nil {
			return fmt.Errorf("%s answered", c.Addr())
		}
		return nil
	})
	c.Node(1).Thaw(t)
	c.AwaitTopic(t, "orders", 1)

	c.Node(1).Kill(t)
	c.Node(1).Restart(t)
	c.AwaitTopic(t, "orders", 1)
	if got := c.Tool(t, "get-offsets", "--topic", "orders").Output(t); got != "orders:0:2\n" {
		t.Errorf("offsets after the restart = %q", got)
	}
}

func TestResultKeepsStreamsAndExitCodeApart(t *testing.T) {
	t.Parallel()
	got := harness.Program("sh", "-c", "cat; echo err >&2; exit 3").WithStdin("in\n").Run(t)
	if want := (harness.Result{Stdout: "in\n", Stderr: "err\n", ExitCode: 3}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The test binary runs itself, starts a server from there, and is then killed.
func TestChildrenDieWithTheTestBinary(t *testing.T) {
	t.Parallel()
	if addr := os.Getenv(abandonVariable); addr != "" {
		host, port, _ := strings.Cut(addr, ":")
		harness.Program("python3", "-m", "http.server", "--bind", host, "--directory", t.TempDir(), port).Run(t)
		t.Fatal("the server ended by itself")
	}

	addr := harness.FreeAddr(t)
	listening := func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err == nil
	}
	tests := harness.Program(os.Args[0], "-test.run", t.Name()).
		WithEnv(abandonVariable+"="+addr, "TMPDIR="+t.TempDir()).Start(t)
	harness.EventuallyEqual(t, "the server to start", true, listening)
	tests.Kill()
	harness.EventuallyEqual(t, "the server to end", false, listening)
}
