// Package measure reads what a process costs from Linux, and sums up repeated runs.
package measure

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process has cost so far. Sizes are in bytes.
type Usage struct {
	CPU            time.Duration // user and system, of all its threads
	Resident, Peak int64
	Read           int64 // from sockets and files
}

// Of returns the usage of a running process.
func Of(pid int) (Usage, error) {
	var spent unix.Timespec
	// This is what clock_getcpuclockid(3) returns. /proc counts only in ticks of 10 ms.
	if err := unix.ClockGettime(int32(^pid<<3|2), &spent); err != nil {
		return Usage{}, fmt.Errorf("the CPU time of process %d: %w", pid, err)
	}
	u := Usage{CPU: time.Duration(spent.Nano())}
	var err error
	if u.Resident, err = procNumber(pid, "status", "VmRSS:"); err != nil {
		return Usage{}, err
	}
	if u.Peak, err = procNumber(pid, "status", "VmHWM:"); err != nil {
		return Usage{}, err
	}
	u.Read, err = procNumber(pid, "io", "rchar:")
	return u, err
}

// ResetPeak makes a process's peak memory start again from what is resident now.
func ResetPeak(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
}

// OpenFiles counts a process's files and sockets.
func OpenFiles(pid int) (int, error) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return len(entries), err
}

func procNumber(pid int, file, name string) (int64, error) {
	path := fmt.Sprintf("/proc/%d/%s", pid, file)
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == name {
			n, err := strconv.ParseInt(fields[1], 10, 64)
			if fields[len(fields)-1] == "kB" {
				n <<= 10
			}
			return n, err
		}
	}
	return 0, fmt.Errorf("%s has no %s", path, name)
}

// Finished is the cost of a process from its start to its end, as cmd/stopwatch prints it.
type Finished struct {
	Wall time.Duration
	Usage
}
