package offsetfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// layout says which cell of a row holds what.
type layout struct {
	group, topic, partition, offset int // group is -1 if there is none
	width                           int // cells beyond it must be empty
	line                            int // the line that settled the layout
	fromHeader                      bool
}

func readCSV(data []byte) (*File, error) {
	shape, delimiter, err := detect(data)
	if err != nil {
		return nil, err
	}
	c := newCollector()
	c.file.Unnamed = shape.group < 0
	rows := newRowReader(data, delimiter)
	lastOffsetLine := 0
	for {
		r, err := rows.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if shape.ignores(r) {
			continue
		}
		group, offset, err := shape.read(r)
		if err != nil && r.line < shape.line {
			err = fmt.Errorf("%w; if this is a title, remove it or put a header row below it", err)
		}
		if err != nil {
			return nil, lineError(r.line, "%w", err)
		}
		if err := c.add(group, offset); err != nil {
			return nil, err
		}
		lastOffsetLine = r.line
	}
	if lastOffsetLine == 0 {
		return nil, lineError(shape.line, "no offsets follow the header")
	}
	// Many editors save a last line without a break, so this cannot be refused.
	if last := data[len(data)-1]; last >= '0' && last <= '9' {
		c.file.Warnings = append(c.file.Warnings, fmt.Sprintf(
			"line %d ends without a line break: if the file was cut short, its last number has lost digits", lastOffsetLine))
	}
	return &c.file, nil
}

// detectRows bounds the search for a header below a title.
const detectRows = 50

// detect finds the delimiter under which a header, or else a row of offsets,
// comes first.
func detect(data []byte) (layout, rune, error) {
	var best layout
	delimiter := ','
	for _, candidate := range ",;\t|" {
		found := findLayout(newRowReader(data, candidate))
		if found.line != 0 && (best.line == 0 || found.line < best.line) {
			best, delimiter = found, candidate
		}
	}
	if best.line != 0 {
		return best, delimiter, nil
	}
	r, err := newRowReader(data, delimiter).next()
	switch {
	case errors.Is(err, io.EOF):
		err = lineError(1, "the file holds no offsets")
	case err == nil:
		err = lineError(r.line, "want topic,partition,offset or group,topic,partition,offset, but found %.60q", strings.Join(r.cells, ","))
	}
	return layout{}, 0, err
}

func findLayout(rows *rowReader) layout {
	for range detectRows {
		r, err := rows.next()
		if err != nil {
			break
		}
		if l, ok := headerLayout(r); ok {
			return l
		}
		if l, ok := dataLayout(r); ok {
			return l
		}
	}
	return layout{}
}

var headerNoise = strings.NewReplacer(" ", "", "_", "", "-", "", "\u00a0", "")

func headerLayout(r row) (layout, bool) {
	l := layout{group: -1, topic: -1, partition: -1, offset: -1, width: len(r.cells), line: r.line, fromHeader: true}
	for i, cell := range r.cells {
		var column *int
		switch headerNoise.Replace(strings.ToLower(cell)) {
		case "group", "groupid", "groupname", "consumergroup":
			column = &l.group
		case "topic", "topicname":
			column = &l.topic
		case "partition", "partitionid":
			column = &l.partition
		case "offset", "newoffset", "currentoffset", "committedoffset":
			column = &l.offset
		default:
			continue
		}
		if *column >= 0 {
			return layout{}, false // two columns with one meaning
		}
		*column = i
	}
	return l, l.topic >= 0 && l.partition >= 0 && l.offset >= 0
}

// dataLayout recognises a row of offsets by the number in its partition's
// place, so that a fault in any other cell is reported as such.
func dataLayout(r row) (layout, bool) {
	first := slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" })
	for _, topic := range []int{first + 1, first} {
		width := topic + 3
		if len(r.cells) < width || r.used() > width || !isNumber(r.cell(topic+1)) {
			continue
		}
		l := layout{group: -1, topic: topic, partition: topic + 1, offset: topic + 2, width: width, line: r.line}
		if topic == first {
			return l, true
		}
		// "orders,0,120," is a row without a group, and an empty column.
		if r.cell(l.offset) != "" || !isNumber(r.cell(topic)) {
			l.group = first
			return l, true
		}
	}
	return layout{}, false
}

// ignores reports whether r is the header, a title above it, or a line that
// Excel or PowerShell puts first. With no header, a title cannot be told from
// a damaged row.
func (l layout) ignores(r row) bool {
	if l.fromHeader {
		repeated, ok := headerLayout(r)
		repeated.line = l.line
		return r.line <= l.line || ok && repeated == l
	}
	return r.line < l.line && (strings.HasPrefix(r.cells[0], "sep=") || strings.HasPrefix(r.cells[0], "#TYPE "))
}

func (l layout) read(r row) (group string, o Offset, err error) {
	if len(r.cells) <= max(l.group, l.topic, l.partition, l.offset) || r.used() > l.width {
		return "", o, fmt.Errorf("want %d fields, as on line %d, but found %d", l.width, l.line, len(r.cells))
	}
	if l.group >= 0 {
		group = r.cells[l.group]
		if group == "" {
			return "", o, errors.New("the group is empty")
		}
		if !utf8.ValidString(group) {
			return "", o, fmt.Errorf("the group %.60q is not UTF-8: save the file as UTF-8", group)
		}
	}
	partition, err := integer("partition", r.cell(l.partition), 32)
	if err != nil {
		return "", o, err
	}
	offset, err := integer("offset", r.cell(l.offset), 64)
	return group, Offset{Topic: r.cell(l.topic), Partition: int32(partition), Offset: offset, LeaderEpoch: -1, Line: r.line}, err
}

var (
	// wholeNumber allows the decimals that a number format adds, but not three
	// of them: 120.000 may be 120 or 120000.
	wholeNumber = regexp.MustCompile(`^'?([-+]?\d+)(?:[.,]00?)?$`)
	scientific  = regexp.MustCompile(`^\d+([.,]\d+)?[eE][-+]?\d+$`)
	separated   = regexp.MustCompile(`^\d+([.,'’ \x{a0}\x{202f}]\d+)+$`)
)

func isNumber(cell string) bool {
	return wholeNumber.MatchString(cell) || scientific.MatchString(cell)
}

func integer(name, cell string, bits int) (int64, error) {
	m := wholeNumber.FindStringSubmatch(cell)
	switch {
	case m != nil:
		n, err := strconv.ParseInt(m[1], 10, bits)
		if err != nil {
			return 0, fmt.Errorf("the %s %.60q is too large", name, cell)
		}
		return n, nil
	case cell == "":
		return 0, fmt.Errorf("the %s is empty", name)
	case scientific.MatchString(cell):
		return 0, fmt.Errorf("the %s %.60q is in scientific notation, so a spreadsheet may have rounded it: format the column as text and take the number from its source again", name, cell)
	case separated.MatchString(cell):
		return 0, fmt.Errorf("the %s %.60q has a decimal or thousands separator, which is ambiguous: write digits only", name, cell)
	}
	return 0, fmt.Errorf("the %s %.60q is not a whole number", name, cell)
}

// row is a CSV record with at least one cell that is not empty.
type row struct {
	line  int
	cells []string // trimmed, unless they were quoted
}

func (r row) cell(i int) string { return strings.TrimSpace(r.cells[i]) }

// used counts the cells up to the last that is not blank.
func (r row) used() int {
	n := len(r.cells)
	for n > 0 && r.cell(n-1) == "" {
		n--
	}
	return n
}

type rowReader struct {
	csv  *csv.Reader
	rest []byte // the input from the start of line
	line int
}

func newRowReader(data []byte, delimiter rune) *rowReader {
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = delimiter != '\t'
	return &rowReader{csv: reader, rest: data, line: 1}
}

func (rr *rowReader) next() (row, error) {
	for {
		cells, err := rr.csv.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return row{}, lineError(syntax.StartLine, "a quotation mark is misplaced or never closed")
		}
		if err != nil {
			return row{}, err
		}
		for i := range cells {
			if !rr.quoted(i) {
				cells[i] = strings.TrimSpace(cells[i])
			}
		}
		line, _ := rr.csv.FieldPos(0)
		if r := (row{line, cells}); r.used() > 0 {
			return r, nil
		}
	}
}

// quoted matters because the spaces around a quoted group name belong to it.
func (rr *rowReader) quoted(field int) bool {
	line, column := rr.csv.FieldPos(field)
	for ; rr.line < line; rr.line++ {
		_, rr.rest, _ = bytes.Cut(rr.rest, []byte("\n"))
	}
	return column <= len(rr.rest) && rr.rest[column-1] == '"'
}
