package config

import (
	"fmt"
	"io/fs"
	"regexp"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Place is where a value stands in the file.
type Place struct {
	file *File
	node *yaml.Node
}

// At finds a value by its keys and list indexes, as in At("alerts", 0, "url").
func (f *File) At(path ...any) Place { return Place{f, f.root}.At(path...) }

// At goes on from p. A step that the file does not have stays where it is.
func (p Place) At(path ...any) Place {
	for _, step := range path {
		parent := p.node
		for i, child := range parent.Content {
			if parent.Kind == yaml.SequenceNode && step == i || parent.Kind == yaml.MappingNode && i%2 == 1 && step == parent.Content[i-1].Value {
				p.node = child
			}
		}
	}
	return p
}

// Errorf returns an error that names the file, the line and the key. Pass values through Quote.
func (p Place) Errorf(format string, args ...any) error {
	where := fmt.Sprintf("%s: line %d", p.file.path, p.node.Line)
	_ = eachValue(p.file.root, "", func(n *yaml.Node, key string) error {
		if n.Line == p.node.Line && n.Column == p.node.Column && word().MatchString(key) {
			where += ": " + key
			return fs.SkipAll
		}
		return nil
	})
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// eachValue visits n and all values within it, each with the key that it stands under.
func eachValue(n *yaml.Node, key string, visit func(n *yaml.Node, key string) error) error {
	err := visit(n, key)
	for i := 0; err == nil && i < len(n.Content); i++ {
		if n.Kind == yaml.MappingNode {
			key, i = n.Content[i].Value, i+1
		}
		err = eachValue(n.Content[i], key, visit)
	}
	return err
}

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\d_ .-]{1,40}$`) })

// Quote returns a short word in quotes, and "this" for anything else, which could be a misplaced secret.
func Quote(s string) string {
	if !word().MatchString(s) {
		return "this"
	}
	return fmt.Sprintf("%q", s)
}
