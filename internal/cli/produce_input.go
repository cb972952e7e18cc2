package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/transform"

	"example.com/tidemark/internal/text"
)

// inputLine is a line without its ending, a failure, or the end of the input.
type inputLine struct {
	text []byte
	err  error
	end  bool
}

// readLines reads in the background, because a read cannot be interrupted.
func readLines(ctx context.Context, r io.Reader, longest int) <-chan inputLine {
	lines := make(chan inputLine, 16)
	go func() {
		in := bufio.NewReaderSize(decodeInput(r), 64<<10)
		for more := true; more; {
			line := readLine(in, longest)
			select {
			case lines <- line:
				more = line.err == nil && !line.end
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

// decodeInput keeps the decoder away from input that cannot start with a byte order mark. The
// decoder waits for three bytes, and would hold back a shorter first line until the next is typed.
func decodeInput(r io.Reader) io.Reader {
	var first [1]byte
	n, err := io.ReadFull(r, first[:])
	if err != nil {
		return failedReader{err}
	}
	r = io.MultiReader(bytes.NewReader(first[:n]), r)
	if first[0] < 0xef {
		return r
	}
	return transform.NewReader(r, text.Decoder())
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// readLine never returns the part of a line that came before a failed read.
func readLine(in *bufio.Reader, longest int) inputLine {
	line, err := []byte{}, bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) && len(line) <= longest+len("\r\n") {
		var part []byte
		part, err = in.ReadSlice('\n')
		line = append(line, part...)
	}
	if err == nil {
		line = bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
	}
	switch {
	case len(line) > longest:
		return inputLine{err: fmt.Errorf("longer than the %s bytes that the topic's max.message.bytes leaves for a line", text.Count(int64(longest)))}
	case err != nil && !errors.Is(err, io.EOF):
		return inputLine{err: err}
	}
	return inputLine{text: line, end: err != nil && len(line) == 0}
}
