package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxKeys bounds a mapping, since the library compares each key with every other.
const maxKeys = 100

// decode reads each document twice: as nodes, which know their lines, and into f.
func (f *File) decode(data []byte) error {
	nodes, structs := yaml.NewDecoder(bytes.NewReader(data)), yaml.NewDecoder(bytes.NewReader(data))
	structs.KnownFields(true)
	for {
		var document yaml.Node
		if err := nodes.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			if err := f.setRoot(root); err != nil {
				return err
			}
		}
		var into any = f
		if f.root != document.Content[0] {
			into = &document // an empty one, which would reset f
		}
		if err := structs.Decode(into); err != nil {
			return err
		}
	}
}

// setRoot refuses what decoding would pass over in silence.
func (f *File) setRoot(root *yaml.Node) error {
	if f.root != nil {
		return errorAt(root, "a second document starts here; the file must hold one")
	}
	f.root = root
	// A newer file is to be refused as such, and not for some key that is new.
	if v := f.At("version").node; v != root && v.Value != version {
		return errorAt(v, "this Tidemark reads only version %s", version)
	}
	return eachValue(root, "", func(n *yaml.Node, _ string) error {
		switch {
		case n.Kind == yaml.ScalarNode && (n.Tag == "!!null" || n.Value == ""):
			return errorAt(n, "the value is missing")
		case n.Kind == yaml.MappingNode && len(n.Content) > 2*maxKeys:
			return errorAt(n, "over the limit of %d keys", maxKeys)
		}
		return nil
	})
}

var (
	unknownKey  = regexp.MustCompile(`(?s)^(line \d+): field (.*) not found in type (\S+)$`)
	repeatedKey = regexp.MustCompile(`^(line \d+): mapping key "(.*)" already defined`)
	libraryText = regexp.MustCompile("(?s)^yaml: (line \\d+: )?| `.*`")
)

// explain rewords the library's errors, which quote values and name Go types.
func (f *File) explain(data []byte, err error) error {
	if at, ok := errors.AsType[*nodeError](err); ok {
		return Place{f, at.node}.Errorf("%w", at.err)
	}
	mismatch, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", f.path, syntaxError(data, err))
	}
	first := mismatch.Errors[0]
	if m := unknownKey.FindStringSubmatch(first); m != nil {
		return fmt.Errorf("%s: %s: %s is not a key here; there are %s", f.path, m[1], Quote(m[2]), strings.Join(keysOf(m[3], reflect.TypeFor[File]()), ", "))
	}
	if m := repeatedKey.FindStringSubmatch(first); m != nil {
		return fmt.Errorf("%s: %s: %s is given twice", f.path, m[1], Quote(m[2]))
	}
	line, _, _ := strings.Cut(first, ":")
	if strings.HasSuffix(first, " into string") {
		return fmt.Errorf("%s: %s: want a single value", f.path, line)
	}
	return fmt.Errorf("%s: %s: want keys with values, as in key: value", f.path, line)
}

// keysOf lists the keys of the named struct, which is t or lies within it.
func keysOf(name string, t reflect.Type) (keys []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return keysOf(name, t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if key := field.Tag.Get("yaml"); key != "" && t.String() == name {
				keys = append(keys, key)
			} else if key != "" {
				keys = append(keys, keysOf(name, field.Type)...)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// syntaxError finds the first line at which the file, cut there, fails in the same way. The
// library names no line, or the one where the enclosing block began.
func syntaxError(data []byte, err error) error {
	lines := slices.Collect(bytes.Lines(data))
	bad := sort.Search(len(lines)-1, func(i int) bool {
		again := new(File).decode(bytes.Join(lines[:i+1], nil))
		return again != nil && again.Error() == err.Error()
	})
	cause, start := libraryText.ReplaceAllString(err.Error(), ""), bytes.Join(lines[:bad+1], nil)
	if strings.Contains(cause, "unknown anchor") || strings.Contains(cause, "alphabetic or numeric") {
		cause += `; put a pattern that starts with * in quotes`
	}
	if bytes.Contains(start, []byte("\n\t")) || bytes.ContainsRune(start, '\u00a0') {
		cause += "; use plain spaces, not tabs or no-break spaces"
	}
	return fmt.Errorf("line %d: %s", bad+1, cause)
}
