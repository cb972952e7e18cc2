// Package properties reads the key=value files that configure Kafka's Java
// tools, its brokers and librdkafka.
//
// Errors name the line but never quote it, because it may hold a password.
package properties

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxFileSize = 4 << 20
	blanks      = " \t\f\u00a0" // the last comes with text pasted from a web page
)

// Entry is one setting, with the line on which it starts.
type Entry struct {
	Key, Value string
	Line       int
}

// ReadFile reads a file by Java's rules. The last of a repeated key wins.
func ReadFile(path string) (map[string]string, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	entries, err := Parse(text, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	values := make(map[string]string, len(entries))
	for _, e := range entries {
		values[e.Key] = e.Value
	}
	return values, nil
}

// ReadText returns a file's contents as UTF-8, whichever encoding an editor
// saved it in.
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s: over %d MiB, too large for a properties file", path, maxFileSize>>20)
	}
	text, err := decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Parse returns the entries of text in order, by Java's rules: "=", ":" or a
// blank ends the key, a backslash escapes, and one at the end of a line
// continues it. Unlike Java, and like Kafka's settings, it drops the unescaped
// blanks that end a value.
//
// Where verbatim is not nil and reports true for a key, the value is the rest
// of the line, backslashes included, which is how librdkafka's tools read it.
func Parse(text string, verbatim func(key string) bool) ([]Entry, error) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	var entries []Entry
	for i := 0; i < len(lines); i++ {
		// Files joined with cat keep each part's byte order mark.
		line := strings.TrimLeft(lines[i], blanks+"\ufeff")
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		start := i + 1
		if key, value := split(line); verbatim != nil && verbatim(key) {
			entries = append(entries, Entry{key, strings.TrimRight(value, blanks), start})
			continue
		}
		line, used := joinContinued(line, lines[i+1:])
		i += used
		if line == "" {
			continue
		}
		rawKey, rawValue := split(line)
		key, keyErr := unescape(rawKey)
		value, valueErr := unescape(trimEnd(rawValue))
		if keyErr != nil || valueErr != nil {
			return nil, fmt.Errorf("line %d: %w", start, errUnicodeEscape)
		}
		entries = append(entries, Entry{key, value, start})
	}
	return entries, nil
}

// joinContinued appends the lines that continue first, and counts them.
func joinContinued(first string, rest []string) (joined string, used int) {
	var b strings.Builder
	line := first
	for endsInEscape(line) {
		b.WriteString(line[:len(line)-1])
		if used == len(rest) {
			return b.String(), used
		}
		line = strings.TrimLeft(rest[used], blanks)
		used++
	}
	return b.String() + line, used
}

func endsInEscape(s string) bool {
	return (len(s)-len(strings.TrimRight(s, `\`)))%2 == 1
}

func split(line string) (key, value string) {
	end, escaped := len(line), false
	for i, r := range line {
		if !escaped && strings.ContainsRune("=:"+blanks, r) {
			end = i
			break
		}
		escaped = !escaped && r == '\\'
	}
	value = strings.TrimLeft(line[end:], blanks)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		value = strings.TrimLeft(value[1:], blanks)
	}
	return line[:end], value
}

// trimEnd drops trailing blanks, keeping one that is escaped.
func trimEnd(raw string) string {
	trimmed := strings.TrimRight(raw, blanks)
	if len(trimmed) < len(raw) && endsInEscape(trimmed) {
		_, size := utf8.DecodeRuneInString(raw[len(trimmed):])
		return raw[:len(trimmed)+size]
	}
	return trimmed
}

var errUnicodeEscape = errors.New(`\u must be followed by four hex digits; in a Windows path, write \\ or / for each backslash`)

func unescape(raw string) (string, error) {
	if !strings.Contains(raw, `\`) {
		return raw, nil
	}
	// Escapes are UTF-16 units, so two of them may make one character.
	in := utf16.Encode([]rune(raw))
	out := make([]uint16, 0, len(in))
	for i := 0; i < len(in); i++ {
		unit := in[i]
		if unit == '\\' && i+1 < len(in) {
			i++
			unit = in[i]
			if control, ok := controls[unit]; ok {
				unit = control
			} else if unit == 'u' {
				if i+4 >= len(in) {
					return "", errUnicodeEscape
				}
				code, err := strconv.ParseUint(string(utf16.Decode(in[i+1:i+5])), 16, 16)
				if err != nil {
					return "", errUnicodeEscape
				}
				unit, i = uint16(code), i+4
			}
		}
		out = append(out, unit)
	}
	return string(utf16.Decode(out)), nil
}

var controls = map[uint16]uint16{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f'}
