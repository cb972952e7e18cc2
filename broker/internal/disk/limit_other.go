//go:build !unix

package disk

import "math"

// OpenFileLimit returns how many files and sockets this process may have open.
func OpenFileLimit() int { return math.MaxInt32 }
