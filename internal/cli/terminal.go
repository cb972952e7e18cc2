package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"example.com/tidemark/internal/text"
)

const defaultColumns = 80

// Select Graphic Rendition codes.
const (
	bold   = "1"
	red    = "1;31"
	green  = "32"
	yellow = "33"
)

var errInterrupted = errors.New("interrupted")

// screen describes an output stream: its width, and which escape codes it takes.
type screen struct {
	columns     int
	interactive bool // the cursor can be moved
	colour      bool
}

func (a *app) screen(w io.Writer) screen {
	s := screen{columns: defaultColumns}
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return s
	}
	if columns, _, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 {
		s.columns = columns
	}
	s.interactive = a.Getenv("TERM") != "dumb"
	s.colour = s.interactive && a.Getenv("NO_COLOR") == ""
	return s
}

func (s screen) paint(code, content string) string {
	if !s.colour {
		return content
	}
	return "\x1b[" + code + "m" + content + "\x1b[0m"
}

// paragraph prints prose, made safe and wrapped.
func (s screen) paragraph(w io.Writer, indent, prose string) {
	const readable = 100
	for _, line := range text.Wrap(text.Safe(prose), min(s.columns, readable)-len(indent)) {
		fmt.Fprintf(w, "%s%s\n", indent, line)
	}
}

// command prints a command to paste. One that is too wide is broken before a
// flag, with a backslash.
func (s screen) command(w io.Writer, indent, command string) {
	line := indent
	for i, part := range text.SplitBeforeFlags(command) {
		if i > 0 {
			line += " "
			if text.Width(line+part)+len(` \`) > s.columns {
				fmt.Fprintf(w, "%s\\\n", line)
				line = indent + "  "
			}
		}
		line += part
	}
	fmt.Fprintln(w, line)
}

// progressLine tells a person at a terminal what is taking time. Quick work
// shows nothing.
type progressLine struct {
	w      io.Writer
	screen screen

	mu    sync.Mutex
	doing string
}

// startProgress returns the line, and a function that removes it.
func (a *app) startProgress(ctx context.Context) (line *progressLine, stop func()) {
	line = &progressLine{w: a.Stderr, screen: a.screen(a.Stderr)}
	if !line.screen.interactive {
		return line, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		began := a.Now()
		for pause(ctx, 500*time.Millisecond) {
			line.mu.Lock()
			elapsed := text.Duration(a.Now().Sub(began).Truncate(time.Second))
			fmt.Fprint(line.w, "\r\x1b[K", text.Shorten(fmt.Sprintf("[%s] %s", elapsed, line.doing), line.screen.columns-1))
			line.mu.Unlock()
		}
		fmt.Fprint(line.w, "\r\x1b[K")
	})
	return line, func() { cancel(); wg.Wait() }
}

// set says what is being done now.
func (p *progressLine) set(doing string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doing = text.Safe(doing)
}

// beside clears the line while write prints something else.
func (p *progressLine) beside(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.screen.interactive {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
	write()
}

// announce is like set, but also prints a line when standard error is not a terminal.
// Use it before a long wait.
func (p *progressLine) announce(doing string) {
	p.set(doing)
	if !p.screen.interactive {
		fmt.Fprintln(p.w, text.Safe(doing))
	}
}

// pause waits for d, and reports whether ctx lasted that long.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
