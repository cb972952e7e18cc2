// Package container_test gives the binary the environment of a container. No container engine is needed.
package container_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAComposeFileForKafkaNeedsOnlyANewImage(t *testing.T) {
	inside, outside, volume := harness.FreeAddr(t), harness.FreeAddr(t), t.TempDir()
	_, outsidePort, _ := net.SplitHostPort(outside)
	broker := harness.Tidemark(t, "broker").WithEnv(
		"XDG_DATA_HOME="+volume,
		fmt.Sprintf("KAFKA_LISTENERS=INSIDE://%s,OUTSIDE://%s", inside, outside),
		fmt.Sprintf("KAFKA_ADVERTISED_LISTENERS=INSIDE://%s,OUTSIDE://localhost:%s", inside, outsidePort),
		"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT",
		"KAFKA_INTER_BROKER_LISTENER_NAME=INSIDE",
		"KAFKA_ZOOKEEPER_CONNECT=zookeeper:2181",
		"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1",
		"KAFKA_HEAP_OPTS=-Xmx1G",
		"KAFKA_BROKER_ID=7",
		"KAFKA_CREATE_TOPICS=orders:3:1,prices:1:3:compact",
	).Start(t)
	broker.AwaitOutput(t, "Data in")

	want := func(got string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(got, part) {
				t.Errorf("want %q in:\n%s", part, got)
			}
		}
	}
	for address, advertised := range map[string]string{inside: inside, outside: "localhost:" + outsidePort} {
		want(harness.Program("kcat", "-F", os.DevNull, "-b", address, "-L").Output(t),
			"broker 7 at "+advertised, `"orders" with 3 partitions`, `"prices" with 1 partitions`)
	}
	want(harness.Tidemark(t, "topic", "describe", "prices", "-b", inside).Output(t), "compact")

	result := broker.Stop(t)
	want(result.Stdout, inside+" (INSIDE)", outside+" (OUTSIDE)", filepath.Join(volume, "tidemark", "broker"))
	want(result.Stderr, "Ignoring zookeeper.connect: there is no ZooKeeper", "prices gets 1 replica, not 3")
	if result.ExitCode != 0 {
		t.Errorf("a stopped container should exit 0, got %d", result.ExitCode)
	}
}
