package container_test

import (
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

func TestAContainerWithFewFilesAndLittleMemory(t *testing.T) {
	t.Parallel()
	const partitions = 1500
	address := harness.FreeAddr(t)
	command := harness.Tidemark(t, "broker", "--listen", address, "--data-dir", t.TempDir(), "--topic", "wide:1500", "--fsync", "never")
	command.Args = append([]string{"-c", `ulimit -n 1024 && ulimit -d 524288 && exec "$0" "$@"`, command.Path}, command.Args...)
	command.Path = "sh"
	broker := command.WithEnv("GOMAXPROCS=4").Start(t) // each thread's stack counts as memory
	broker.AwaitOutput(t, "Data in")

	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RecordRetries(0))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	writeToAll := func() {
		t.Helper()
		var records []*kgo.Record
		for partition := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: "wide", Partition: partition, Value: []byte("a")})
		}
		if err := client.ProduceSync(harness.Context(t), records...).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	writeToAll()
	read := harness.Program("kcat", "-F", "/dev/null", "-b", address, "-C", "-e", "-t", "wide", "-p", "0").Output(t)
	if read != "a\n" {
		t.Errorf("a new client read %q", read)
	}

	for range 1024 {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	broker.AwaitOutput(t, "the limit on open files (ulimit -n) leaves room for no more")
	writeToAll()
	if result := broker.Stop(t); result.ExitCode != 0 || strings.Contains(result.Stderr, "too many open files") {
		t.Errorf("the broker ran out of files: %s", result)
	}
}
