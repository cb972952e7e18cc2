package harness

import (
	"fmt"
	"net"
	"testing"
)

// StartZooKeeper runs a ZooKeeper until the test ends, for peers that need one,
// and returns its address.
func StartZooKeeper(t testing.TB) string {
	t.Helper()
	addr := FreeAddr(t)
	host, port, err := net.SplitHostPort(addr)
	check(t, err)
	settings := WriteFile(t, "zoo.cfg",
		fmt.Sprintf("dataDir=%s\nclientPortAddress=%s\nclientPort=%s\nadmin.enableServer=false\n", t.TempDir(), host, port))

	server := mavenJVM(t, "zookeeper").command("org.apache.zookeeper.server.ZooKeeperServerMain", settings).Start(t)
	server.Await(t, "ZooKeeper to listen", func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return addr
}
