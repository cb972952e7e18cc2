//go:build !linux

package disk

import (
	"io"
	"os"
)

func syncData(f *os.File) error { return f.Sync() }

// Send writes a range of f to w.
func Send(w io.Writer, f File, position, size int64) error {
	return copyRange(w, f, position, size)
}
