//go:build unix

package disk

import (
	"math"
	"syscall"
)

// OpenFileLimit returns how many files and sockets this process may have open.
func OpenFileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
