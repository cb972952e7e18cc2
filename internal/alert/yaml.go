package alert

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// reader takes in one YAML value. The library's own decoding would not do: its
// errors quote values, which may be secrets, and it lets empty ones pass.
type reader func(*yaml.Node) error

type lineError struct {
	line int
	key  string
	err  error
}

func (e *lineError) Error() string {
	if e.key == "" {
		return fmt.Sprintf("line %d: %v", e.line, e.err)
	}
	return fmt.Sprintf("line %d: %s: %v", e.line, e.key, e.err)
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return &lineError{line: n.Line, err: fmt.Errorf(format, args...)}
}

var libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError finds the first line at which the file, cut there, fails in the same
// way. The library names no line, or the one where the enclosing block began.
func syntaxError(data []byte, err error) error {
	line, end := 0, 0
	for text := range bytes.Lines(data) {
		line, end = line+1, end+len(text)
		if _, again := documents(data[:end]); again != nil && again.Error() == err.Error() {
			break
		}
	}
	cause := libraryPrefix.ReplaceAllString(err.Error(), "")
	if strings.Contains(cause, "anchor") || strings.Contains(cause, "alphabetic or numeric") {
		cause += `; put a pattern that starts with * in quotes`
	}
	if bytes.Contains(data[:end], []byte("\n\t")) || bytes.ContainsRune(data[:end], '\u00a0') {
		cause += "; use plain spaces, not tabs or no-break spaces"
	}
	return &lineError{line: line, err: errors.New(cause)}
}

// documents returns those that are not empty.
func documents(data []byte) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && doc.Content[0].Tag != "!!null" {
			roots = append(roots, doc.Content[0])
		}
	}
}

func unaliased(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func eachPair(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if n = unaliased(n); n.Kind != yaml.MappingNode {
		return errorAt(n, "want keys with values, as in key: value")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		if seen[pair[0].Value] {
			return errorAt(pair[0], "%s is given twice", quoted(pair[0].Value))
		}
		seen[pair[0].Value] = true
		if err := visit(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

func readMapping(n *yaml.Node, readers map[string]reader) error {
	return eachPair(n, func(key, value *yaml.Node) error {
		read := readers[key.Value]
		if read == nil {
			return errorAt(key, "%s is not a key here; there are %s", quoted(key.Value), strings.Join(slices.Sorted(maps.Keys(readers)), ", "))
		}
		err := read(value)
		if at, ok := errors.AsType[*lineError](err); ok && at.key == "" {
			at.key = key.Value
		}
		return err
	})
}

func scalar(take func(string) error) reader {
	return func(n *yaml.Node) error {
		switch n = unaliased(n); {
		case n.Kind != yaml.ScalarNode:
			return errorAt(n, "want a single value")
		case n.Tag == "!!null" || n.Value == "":
			return errorAt(n, "the value is missing")
		}
		if err := take(n.Value); err != nil {
			return &lineError{line: n.Line, err: err}
		}
		return nil
	}
}

func into[T any](value *T, parse func(string) (T, error)) reader {
	return scalar(func(s string) (err error) {
		*value, err = parse(s)
		return err
	})
}

// each reads a list, or one value as a list of one.
func each(read reader) reader {
	return func(n *yaml.Node) error {
		if n = unaliased(n); n.Kind != yaml.SequenceNode {
			return read(n)
		}
		for _, item := range n.Content {
			if err := read(item); err != nil {
				return err
			}
		}
		return nil
	}
}

// list refuses an empty list, which could mean all or none.
func list[T any](values *[]T, parse func(string) (T, error)) reader {
	read := each(scalar(func(s string) error {
		value, err := parse(s)
		*values = append(*values, value)
		return err
	}))
	return func(n *yaml.Node) error {
		if n.Kind == yaml.ScalarNode && n.Style == 0 && strings.Contains(n.Value, ", ") {
			return errorAt(n, "write a list in brackets, as in [a, b]")
		}
		if err := read(n); err != nil || len(*values) > 0 {
			return err
		}
		return errorAt(n, "the list is empty; leave the key out for its default")
	}
}
