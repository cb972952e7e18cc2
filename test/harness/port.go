package harness

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
)

// FreeAddr returns a loopback address on which nothing listens. On Linux it
// stays reserved for a server that the test binary starts, now or later.
func FreeAddr(t testing.TB) string {
	t.Helper()
	addr, err := reservePort(0)
	check(t, err)
	return addr
}

// reservePort binds a socket that never listens. Linux then gives the port to
// no other connection or port-0 listener, yet lets a server that names it and
// sets SO_REUSEADDR, as Go and Java do, listen there.
func reservePort(port int) (addr string, err error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return "", err
	}
	defer func() {
		if err != nil || runtime.GOOS != "linux" {
			syscall.Close(fd)
		}
	}()

	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return "", err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}); err != nil {
		return "", err
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port), nil
}
