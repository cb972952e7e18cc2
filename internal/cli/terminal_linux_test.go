package cli

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestColourNeedsATerminalAndNoVeto(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	if err := unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 132}); err != nil {
		t.Fatal(err)
	}
	for variable, want := range map[string]screen{
		"":           {columns: 132, interactive: true, colour: true},
		"NO_COLOR=1": {columns: 132, interactive: true},
		"TERM=dumb":  {columns: 132},
	} {
		name, value, _ := strings.Cut(variable, "=")
		a := &app{Env: Env{Getenv: func(asked string) string { return map[string]string{name: value}[asked] }}}
		if got := a.screen(terminal); got != want {
			t.Errorf("with %q a terminal is %+v, want %+v", variable, got, want)
		}
		if got := a.screen(&strings.Builder{}); got != (screen{columns: 80}) {
			t.Errorf("with %q a pipe is %+v", variable, got)
		}
	}
}
