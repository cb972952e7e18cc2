package harness

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"testing"
	"time"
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
	server.Await(t, "ZooKeeper to serve", func() error { return zooKeeperServes(addr) })
	return addr
}

// zooKeeperServes asks the server, which listens some time before it is ready.
func zooKeeperServes(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return err
	}
	status, err := io.ReadAll(conn)
	if err == nil && !bytes.Contains(status, []byte("Mode: standalone")) {
		return fmt.Errorf("it answers %q", status)
	}
	return err
}
