package properties

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"example.com/tidemark/internal/text"
)

// decode reads what is not UTF-8 as ISO 8859-1, which is Java's encoding for properties. It decides
// line by line, so that an old comment in one encoding does not garble a password in the other.
func decode(data []byte) (string, error) {
	var b strings.Builder
	for line := range bytes.Lines(text.Decode(data)) {
		if !utf8.Valid(line) {
			line, _ = charmap.ISO8859_1.NewDecoder().Bytes(line) // every byte is a character
		}
		b.Write(line)
	}
	decoded := b.String()
	if before, _, binary := strings.Cut(decoded, "\x00"); binary {
		return "", fmt.Errorf("line %d: binary data, or UTF-16 with no byte order mark; save key=value lines as UTF-8", 1+strings.Count(before, "\n"))
	}
	if strings.HasSuffix(decoded, "\ufffd") {
		return "", errors.New("the file ends in the middle of a character")
	}
	// Old DOS tools end a file with Ctrl-Z.
	return strings.TrimSuffix(decoded, "\x1a"), nil
}
