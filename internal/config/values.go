package config

import (
	"fmt"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/when"
)

// nodeError is a bad value, found while decoding.
type nodeError struct {
	node *yaml.Node
	err  error
}

func (e *nodeError) Error() string { return e.err.Error() }

func errorAt(n *yaml.Node, format string, args ...any) error {
	return &nodeError{n, fmt.Errorf(format, args...)}
}

// List also takes a single item, as a list of one.
type List[T any] []T

// UnmarshalYAML has the older of the library's two forms, since only that keeps KnownFields.
func (l *List[T]) UnmarshalYAML(decode func(any) error) error {
	var items []yaml.Node
	if decode(&items) == nil {
		return decode((*[]T)(l))
	}
	*l = make(List[T], 1)
	return decode(&(*l)[0])
}

// Words is a list that may not be empty, which could mean all or none.
type Words []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (w *Words) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode && n.Style == 0 && strings.Contains(n.Value, ", ") {
		return errorAt(n, "write a list in brackets, as in [a, b]")
	}
	if n.Kind == yaml.SequenceNode && len(n.Content) == 0 {
		return errorAt(n, "the list is empty; leave the key out for its default")
	}
	return n.Decode((*List[string])(w))
}

// Patterns are Words that match names.
type Patterns []pattern.Pattern

// UnmarshalYAML implements yaml.Unmarshaler.
func (p *Patterns) UnmarshalYAML(n *yaml.Node) error {
	var words Words
	if err := n.Decode(&words); err != nil {
		return err
	}
	for i, word := range words {
		parsed, err := pattern.Parse(word)
		if err != nil {
			return errorAt(Place{node: n}.At(i).node, "%w", err)
		}
		*p = append(*p, parsed)
	}
	return nil
}

// Duration is zero or more.
type Duration time.Duration

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(n *yaml.Node) error {
	parsed, err := when.Duration(n.Value)
	if n.Value != "0" && (err != nil || parsed < 0) {
		return errorAt(n, "%s is not a duration such as 90s or 5m", Quote(n.Value))
	}
	*d = Duration(parsed)
	return nil
}

// Bool takes yes, no, on and off too, in any case and in quotes.
type Bool bool

// UnmarshalYAML implements yaml.Unmarshaler.
func (b *Bool) UnmarshalYAML(n *yaml.Node) error {
	switch strings.ToLower(n.Value) {
	case "true", "yes", "y", "on":
		*b = true
	case "false", "no", "n", "off":
		*b = false
	default:
		return errorAt(n, "%s is not true or false", Quote(n.Value))
	}
	return nil
}
