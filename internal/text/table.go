package text

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
)

const columnGap = 2

// Table aligns rows under their headings. It makes every cell Safe.
type Table struct {
	rows   [][]string
	widths []int
	right  []bool

	// Paint, if set, may add colour to a cell. The heading is row -1.
	Paint func(row, column int, cell string) string
}

// NewTable starts a table.
func NewTable(headings ...string) *Table {
	t := &Table{widths: make([]int, len(headings)), right: make([]bool, len(headings))}
	t.Add(slices.Clone(headings)...)
	return t
}

// AlignRight aligns the columns with these headings as numbers.
func (t *Table) AlignRight(headings ...string) *Table {
	for i, heading := range t.rows[0] {
		t.right[i] = t.right[i] || slices.Contains(headings, heading)
	}
	return t
}

// Add appends a row, of at most one cell for each heading. The table takes over the slice.
func (t *Table) Add(cells ...string) {
	for i, cell := range cells {
		cells[i] = Safe(cell)
		t.widths[i] = max(t.widths[i], Width(cells[i]))
	}
	t.rows = append(t.rows, cells)
}

// Fit narrows the first column until the table is at most width wide. A cell
// that is then too long for it is not cut: it gets a line of its own.
func (t *Table) Fit(width int) {
	for _, w := range t.widths[1:] {
		width -= w + columnGap
	}
	if t.widths[0] <= width {
		return
	}
	t.widths[0] = Width(t.rows[0][0])
	for _, row := range t.rows {
		if w := Width(row[0]); w <= width {
			t.widths[0] = max(t.widths[0], w)
		}
	}
}

// Write prints the table. No line ends in padding.
func (t *Table) Write(w io.Writer) error {
	var out bytes.Buffer
	for r, row := range t.rows {
		owed := 0 // spaces to print before the next visible cell
		for c, cell := range row {
			before, after := 0, t.widths[c]-Width(cell)
			if t.right[c] {
				before, after = after, 0
			}
			owed += before
			if cell != "" {
				if t.Paint != nil {
					cell = t.Paint(r-1, c, cell)
				}
				out.WriteString(strings.Repeat(" ", owed))
				out.WriteString(cell)
				owed = 0
			}
			if after < 0 {
				out.WriteByte('\n')
				after = t.widths[c]
			}
			owed += after + columnGap
		}
		out.WriteByte('\n')
	}
	_, err := out.WriteTo(w)
	return err
}

// WriteField prints a label, and beside it the lines of its value, which must be Safe.
func WriteField(w io.Writer, label string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(w, "%-10s %s\n", label, line)
		label = ""
	}
}
