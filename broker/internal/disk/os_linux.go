package disk

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// syncData skips the timestamps that a full sync would also write.
func syncData(f *os.File) error {
	for {
		err := syscall.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &os.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}

// Send writes a range of f to w. To a plain socket it goes without a copy.
func Send(w io.Writer, f File, position, size int64) error {
	socket, isSocket := w.(*net.TCPConn)
	file, isReal := f.(osFile)
	if !isSocket || !isReal {
		return copyRange(w, f, position, size)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	// io.Copy would use sendfile too, but from the file's own position, which readers share.
	end := position + size
	var sendErr error
	err = raw.Write(func(fd uintptr) (done bool) {
		for position < end && sendErr == nil {
			n, err := syscall.Sendfile(int(fd), int(file.Fd()), &position, int(end-position))
			switch {
			case errors.Is(err, syscall.EAGAIN):
				return false
			case errors.Is(err, syscall.EINTR):
			case err != nil:
				sendErr = err
			case n == 0:
				sendErr = io.ErrUnexpectedEOF
			}
		}
		return true
	})
	if errors.Is(sendErr, syscall.EINVAL) || errors.Is(sendErr, syscall.ENOSYS) {
		return copyRange(w, f, position, end-position) // the file system cannot do it
	}
	return errors.Join(err, sendErr)
}
