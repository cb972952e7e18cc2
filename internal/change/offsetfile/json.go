package offsetfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/text/verbatim"
)

const (
	formatName    = "tidemark-offsets"
	formatVersion = 1
	// shareVersion adds a group's type. Only a file with a share group has it, so that
	// earlier releases read all others, and refuse that one.
	shareVersion = 2
	typeShare    = "share"
)

type jsonHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

type jsonFile struct {
	jsonHeader
	ClusterID string      `json:"cluster_id,omitempty"`
	CreatedAt time.Time   `json:"created_at,omitzero"`
	Groups    []jsonGroup `json:"groups"`
}

type jsonGroup struct {
	Group   verbatim.String `json:"group"`
	Type    string          `json:"type,omitempty"`
	Offsets []jsonOffset    `json:"offsets"`
}

type jsonOffset struct {
	Topic       string          `json:"topic"`
	TopicID     string          `json:"topic_id,omitempty"`
	Partition   int32           `json:"partition"`
	Offset      int64           `json:"offset"`
	LeaderEpoch *int32          `json:"leader_epoch,omitempty"`
	Metadata    verbatim.String `json:"metadata,omitempty"`
}

// Write writes f as a JSON backup, or nothing if Read would refuse its size.
func Write(w io.Writer, f *File) error {
	out := jsonFile{jsonHeader{formatName, formatVersion}, f.ClusterID, f.CreatedAt, []jsonGroup{}}
	for _, g := range f.Groups {
		offsets := []jsonOffset{}
		for _, o := range g.Offsets {
			row := jsonOffset{o.Topic, o.TopicID, o.Partition, o.Offset, nil, verbatim.String(o.Metadata)}
			if o.LeaderEpoch != -1 {
				row.LeaderEpoch = &o.LeaderEpoch
			}
			offsets = append(offsets, row)
		}
		group := jsonGroup{Group: verbatim.String(g.Name), Offsets: offsets}
		if f.ShareGroups[g.Name] {
			group.Type, out.Version = typeShare, shareVersion
		}
		out.Groups = append(out.Groups, group)
	}
	data, err := json.MarshalIndent(out, "", "  ")
	if err != nil {
		return err
	}
	// The limit is on the bytes that Read will get, so escaping comes first.
	if data = text.SafeJSON(data); len(data) >= MaxSize {
		return fmt.Errorf("%w: back up fewer groups at a time", errTooLarge)
	}
	_, err = w.Write(append(data, '\n'))
	return err
}

func readJSON(data []byte) (*File, error) {
	if err := checkHeader(data); err != nil {
		return nil, err
	}
	c := newCollector()
	w := &walker{decoder: json.NewDecoder(bytes.NewReader(data)), data: data, lastLine: 1}
	err := w.object(fields{
		"format":     new(string),
		"version":    new(int),
		"cluster_id": &c.file.ClusterID,
		"created_at": &c.file.CreatedAt,
		"groups":     eachElement(func() error { return readGroup(w, c) }),
	}, "groups")
	if err != nil {
		return nil, err
	}
	return &c.file, nil
}

// checkHeader goes first, so that a newer file is refused for its version and
// not for the first field that is new in it.
func checkHeader(data []byte) error {
	if !utf8.Valid(data) {
		return lineError(lineAt(data, bytes.IndexRune(data, utf8.RuneError)), "the text is not UTF-8: save the file as UTF-8")
	}
	var h jsonHeader
	err := json.Unmarshal(data, &h)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return lineError(lineAt(data, int(syntax.Offset)-1), "the JSON is damaged or cut short: %w", err)
	}
	versionLine := lineAt(data, max(0, bytes.Index(data, []byte(`"version"`))))
	switch {
	case err != nil && h.Format == formatName: // Only the version can then be of the wrong type.
		return lineError(versionLine, `"version" must be a plain whole number, with no quotes or decimals: write "version": %d`, formatVersion)
	case err != nil || h.Format != formatName || h.Version < 1:
		return lineError(1, `this JSON is not a backup, which starts with "format": %q and a "version" number`, formatName)
	case h.Version > shareVersion:
		return lineError(versionLine, "the backup has format version %d and this Tidemark reads up to %d: use a newer Tidemark", h.Version, shareVersion)
	}
	return nil
}

func readGroup(w *walker, c *collector) error {
	var name verbatim.String
	var offsets []Offset
	groupType, line := "", w.line()
	err := w.object(fields{
		"group": &name,
		"type":  &groupType,
		"offsets": eachElement(func() error {
			o := Offset{LeaderEpoch: -1, Line: w.line()}
			err := w.object(fields{
				"topic":        &o.Topic,
				"topic_id":     &o.TopicID,
				"partition":    &o.Partition,
				"offset":       &o.Offset,
				"leader_epoch": &o.LeaderEpoch,
				"metadata":     (*verbatim.String)(&o.Metadata),
			}, "topic", "partition", "offset")
			offsets = append(offsets, o)
			return err
		}),
	}, "group", "offsets")
	if err != nil {
		return err
	}
	_, repeated := c.indexOf[string(name)]
	switch share := groupType == typeShare; {
	case !share && groupType != "":
		return lineError(line, `"type" cannot be %.60q: it is %q, or left out for a consumer group`, groupType, typeShare)
	case repeated && share != c.file.ShareGroups[string(name)]:
		return lineError(line, "%.60q is both a share group and a consumer group", name)
	case share:
		c.file.AddShareGroup(string(name))
	}
	c.group(string(name))
	for _, o := range offsets {
		if err := c.add(string(name), o); err != nil {
			return err
		}
	}
	return nil
}

// walker reads well-formed JSON more strictly than json.Unmarshal, for which a
// missing, null or misspelt offset is 0, and knows the line that it is on.
type walker struct {
	decoder           *json.Decoder
	data              []byte
	counted, lastLine int
}

// fields maps each key of an object to a pointer for its value, or to an
// eachElement if the value is an array.
type (
	fields      map[string]any
	eachElement func() error
)

// line returns the line of the next token.
func (w *walker) line() int {
	next := len(w.data) - len(bytes.TrimLeft(w.data[w.decoder.InputOffset():], " \t\r\n,:"))
	w.lastLine += bytes.Count(w.data[w.counted:next], []byte("\n"))
	w.counted = next
	return w.lastLine
}

// within calls item for each member of the object or array that comes next.
func (w *walker) within(open json.Delim, item func() error) error {
	line := w.line()
	if token, err := w.decoder.Token(); err != nil || token != open {
		return lineError(line, "want %q here", open)
	}
	for w.decoder.More() {
		if err := item(); err != nil {
			return err
		}
	}
	_, err := w.decoder.Token()
	return err
}

func (w *walker) object(into fields, required ...string) error {
	start := w.line()
	var seen []string
	err := w.within('{', func() error {
		line := w.line()
		token, err := w.decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if slices.Contains(seen, key) {
			return lineError(line, "%q appears twice", key)
		}
		seen = append(seen, key)
		switch target := into[key].(type) {
		case nil:
			return lineError(line, "%.60q is not a field of a backup", key)
		case eachElement:
			return w.within('[', target)
		default:
			return w.value(key, target, slices.Contains(required, key))
		}
	})
	if err != nil {
		return err
	}
	for _, key := range required {
		if !slices.Contains(seen, key) {
			return lineError(start, "%q is missing", key)
		}
	}
	return nil
}

func (w *walker) value(key string, target any, required bool) error {
	line := w.line()
	var raw json.RawMessage
	if err := w.decoder.Decode(&raw); err != nil {
		return err
	}
	if json.Unmarshal(raw, target) != nil || required && string(raw) == "null" {
		return lineError(line, "%q cannot be %.60q", key, raw)
	}
	return nil
}
