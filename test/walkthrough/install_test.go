package walkthrough

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/test/harness"
)

func TestInstalledFromAFreshCloneItRunsAnywhere(t *testing.T) {
	t.Parallel()
	clone, bin := t.TempDir(), t.TempDir()
	harness.Program("git", "clone", "--quiet", harness.Root(t), clone).Output(t)
	install := harness.Program("go", "install", "./cmd/tidemark").In(clone).WithEnv("GOBIN=" + bin)
	install.Timeout = 15 * time.Minute
	install.Output(t)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	tidemark := harness.Command{Path: filepath.Join(bin, "tidemark"), Dir: t.TempDir(), Env: []string{"HOME=" + t.TempDir()}}
	if version := tidemark.WithArgs("--version").Output(t); !strings.HasPrefix(version, "tidemark ") {
		t.Errorf("--version printed %q", version)
	}

	addr := harness.FreeAddr(t)
	broker := tidemark.WithArgs("broker", "--listen", addr).Start(t)
	broker.AwaitOutput(t, "Broker listening on "+addr)
	client := tidemark.WithEnv("TIDEMARK_BOOTSTRAP_SERVER=" + addr)
	client.WithArgs("topic", "create", "greetings").Output(t)
	client.WithArgs("produce", "greetings").WithStdin("hello\n").Output(t)
	got := client.WithArgs("consume", "greetings", "--max", "1", "-X", "auto.offset.reset=earliest").Output(t)
	if got != "hello\n" {
		t.Errorf("consume printed %q", got)
	}
	if result := broker.Stop(t); result.ExitCode != 0 {
		t.Errorf("the broker stopped with %s", result)
	}
}
