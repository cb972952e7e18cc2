package cli

import (
	"fmt"
	"io"
	"slices"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

func countCell(n *int64) string {
	if n == nil {
		return text.Unknown
	}
	return text.Count(*n)
}

func unreadCell(n *int64, exact bool) string {
	if n != nil && !exact {
		return "<=" + countCell(n)
	}
	return countCell(n)
}

func timeLagCell(lag *lag.Seconds, exact bool) string {
	switch {
	case lag == nil:
		return text.Unknown
	case !exact:
		return "~" + text.Duration(lag.Duration())
	}
	return text.Duration(lag.Duration())
}

func hasEstimate(g *lag.Group) bool {
	return slices.ContainsFunc(g.Rows, func(r lag.Row) bool { return r.TimeLag != nil && !r.TimeLagExact })
}

func verdictColour(v lag.Verdict) string {
	switch {
	case v == lag.OK:
		return green
	case v >= lag.Stopped:
		return red
	}
	return yellow
}

// writeVerdict prints a group's name and verdict, over the evidence.
func writeVerdict(w io.Writer, screen screen, g *lag.Group) {
	name, gap := text.Safe(g.Name), " "
	if text.Width(name+": "+g.Verdict.String()) > screen.columns {
		gap = "\n  "
	}
	fmt.Fprintf(w, "%s:%s%s\n", screen.paint(bold, name), gap, screen.paint(verdictColour(g.Verdict), g.Verdict.String()))
	screen.paragraph(w, "  ", g.Reason)
}
