package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/tidemark/internal/cli/clitest"
)

func TestBrokerKeepsItsDataAndStopsCleanly(t *testing.T) {
	t.Parallel()
	dir, config := t.TempDir(), filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(config, []byte("\ufefflog.retention.hours = 2\r\nzookeeper.connect=zk:2181\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"one\n", "one\none\n"} {
		server := clitest.Runner{}.Start(t, "broker", "--listen", "127.0.0.1:0", "--data-dir", dir, "--config", config, "--topic", "orders:1")
		server.Await(t, "Data in "+dir)
		client := clitest.Runner{Bootstrap: regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(server.Stdout())[1], Stdin: "one\n"}
		client.OK(t, "produce", "orders")
		if got := client.OK(t, "consume", "orders", "--until-eof", "-X", "auto.offset.reset=earliest").Stdout; got != want {
			t.Errorf("consumed %q, want %q", got, want)
		}
		if second := client.Expect(t, 1, "broker", "--listen", "127.0.0.1:0", "--data-dir", dir); !strings.Contains(second.Stderr, "in use by another broker") {
			t.Errorf("a second broker gave %s", second)
		}
		if result := server.Interrupt(t); result.Code != 0 || !strings.Contains(result.Stderr, "zookeeper.connect") {
			t.Errorf("the broker ended with %s", result)
		}
	}
}

func TestBrokerNamesMistakes(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--fsync=sometimes":     "always or never",
		"--topic=orders:many":   "name:partitions",
		"--topic=a/b":           "is not a topic name",
		"--set=num.partitions":  "key=value",
		"--set=num.partition=3": `no broker setting "num.partition"`,
		"--listen=9092":         "host:port",
		"--config=absent":       "absent",
	} {
		result := clitest.Runner{}.Run(t, "broker", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), flag)
		if result.Code == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want %q, got %s", flag, want, result)
		}
	}
}
