package harness

import (
	"net/netip"
	"syscall"
	"testing"
)

// Node is one broker process. Its methods are not safe for concurrent use.
type Node struct {
	// DataDir holds the node's logs.
	DataDir string

	addrs      map[string]string // by listener name
	process    *Process
	command    func() Command
	awaitReady func(t testing.TB)
}

// Addr returns the host:port of the node's PLAINTEXT listener.
func (n *Node) Addr() string { return n.addrs[plaintext] }

// Process returns the node's latest process, for its output.
func (n *Node) Process() *Process { return n.process }

// Kill ends the node with SIGKILL.
func (n *Node) Kill(t testing.TB) {
	t.Helper()
	if n.process.Exited() {
		t.Fatalf("the node had already ended with %s", n.process.Wait(t))
	}
	n.process.Kill()
	n.holdPorts()
}

// Stop shuts the node down cleanly.
func (n *Node) Stop(t testing.TB) Result {
	t.Helper()
	defer n.holdPorts()
	return n.process.Stop(t)
}

// Freeze suspends the node: its connections stay open, and nothing answers.
func (n *Node) Freeze(t testing.TB) {
	t.Helper()
	n.process.Signal(t, syscall.SIGSTOP)
}

// Thaw resumes a frozen node.
func (n *Node) Thaw(t testing.TB) {
	t.Helper()
	n.process.Signal(t, syscall.SIGCONT)
}

// Restart starts a killed or stopped node on the same ports and data, and waits
// until it serves requests.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	if !n.process.Exited() {
		t.Fatal("kill or stop the node before restarting it")
	}
	n.launch(t)
	n.awaitReady(t)
}

func (n *Node) launch(t testing.TB) {
	t.Helper()
	n.process = n.command().launch(t)
}

// holdPorts keeps others from taking the ports while the node is down.
func (n *Node) holdPorts() {
	for _, addr := range n.addrs {
		_, _ = reservePort(int(netip.MustParseAddrPort(addr).Port())) // Restart reports a lost port.
	}
}
