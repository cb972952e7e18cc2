// Package offsetfile reads and writes files of committed offsets: Tidemark's
// versioned JSON backup, and the two CSV layouts of kafka-consumer-groups.sh
// as that tool, spreadsheets and PowerShell save them.
package offsetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"sync"
	"time"

	"example.com/tidemark/internal/text"
)

// MaxSize is the size in bytes of the largest file that is read or written.
// A backup of that size holds about 600,000 offsets.
const MaxSize = 128 << 20

var errTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)

// File is the content of an offset file.
type File struct {
	ClusterID string    // empty if the file does not say
	CreatedAt time.Time // zero if the file does not say
	Groups    []Group
	// ShareGroups names the groups whose offsets are a share group's start offsets.
	ShareGroups map[string]bool
	// Unnamed marks the CSV layout without a group column. Groups then holds
	// one group, whose name is for the caller to supply.
	Unnamed bool
	// Warnings are doubts about the file that the user should see.
	Warnings []string
}

// AddShareGroup marks a group of the file as a share group.
func (f *File) AddShareGroup(name string) {
	if f.ShareGroups == nil {
		f.ShareGroups = map[string]bool{}
	}
	f.ShareGroups[name] = true
}

// Group is one group's offsets, in the order of the file.
type Group struct {
	Name    string
	Offsets []Offset
}

// Offset is the commit on one partition.
type Offset struct {
	Topic       string
	TopicID     string // empty if unknown
	Partition   int32
	Offset      int64
	LeaderEpoch int32 // -1 if unknown
	Metadata    string
	Line        int // where the file says it
}

// Read reads an offset file of any supported kind. An error about the content
// names the line.
func Read(r io.Reader) (*File, error) {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > MaxSize {
			return nil, errTooLarge
		}
	}
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	if data, err = decode(data); err != nil {
		return nil, err
	}
	if jsonStart.Match(data) {
		return readJSON(data)
	}
	return readCSV(data)
}

// jsonStart does not match a CSV row whose group is named like {a} or [a].
var jsonStart = regexp.MustCompile(`^\s*(\{\s*("|}|$)|\[\s*[{\]])`)

// decode turns text into UTF-8 without a byte order mark.
func decode(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return nil, lineError(1, "this is a workbook or an archive: save the sheet as CSV")
	}
	data = bytes.TrimLeft(text.Decode(data), "\ufeff") // a mark may be doubled
	if bytes.IndexByte(data[:min(len(data), 2)], 0) >= 0 {
		return nil, lineError(1, "binary data, or UTF-16 with no byte order mark: save the file as UTF-8")
	}
	if bytes.HasSuffix(data, []byte("\ufffd")) {
		return nil, lineError(lineAt(data, len(data)), "the file is cut short in the middle of a character")
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	return data, nil
}

func lineAt(data []byte, position int) int {
	return 1 + bytes.Count(data[:min(position, len(data))], []byte("\n"))
}

func lineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

var topicName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`) })

// collector gathers offsets by group, whichever kind of file they come from.
type collector struct {
	file    File
	indexOf map[string]int
	seen    map[rowKey]int // position in the group's offsets
}

type rowKey struct {
	group     int
	topic     string
	partition int32
}

func newCollector() *collector {
	return &collector{indexOf: map[string]int{}, seen: map[rowKey]int{}}
}

func (c *collector) group(name string) int {
	i, ok := c.indexOf[name]
	if !ok {
		i = len(c.file.Groups)
		c.indexOf[name] = i
		c.file.Groups = append(c.file.Groups, Group{Name: name})
	}
	return i
}

// add accepts a row that repeats an earlier one, but not one that contradicts it.
func (c *collector) add(group string, o Offset) error {
	if err := o.validate(); err != nil {
		return lineError(o.Line, "%w", err)
	}
	key := rowKey{c.group(group), o.Topic, o.Partition}
	g := &c.file.Groups[key.group]
	i, repeated := c.seen[key]
	if !repeated {
		c.seen[key] = len(g.Offsets)
		g.Offsets = append(g.Offsets, o)
		return nil
	}
	first := g.Offsets[i]
	firstLine := first.Line
	if first.Line = o.Line; first != o {
		return lineError(o.Line, "%s:%d at offset %d conflicts with line %d, which has a different commit at offset %d",
			o.Topic, o.Partition, o.Offset, firstLine, first.Offset)
	}
	return nil
}

func (o Offset) validate() error {
	switch {
	case o.Topic == "":
		return errors.New("the topic is empty")
	case !topicName().MatchString(o.Topic):
		return fmt.Errorf("%.60q is not a topic name", o.Topic)
	case o.Partition < 0:
		return fmt.Errorf("the partition %d is negative", o.Partition)
	case o.Offset < 0:
		return fmt.Errorf("the offset %d is negative", o.Offset)
	}
	return nil
}
