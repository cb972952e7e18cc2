package properties

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// decode reads UTF-16 (as PowerShell and Notepad save it), UTF-8, and failing
// those ISO 8859-1, which is Java's encoding for properties.
func decode(data []byte) (string, error) {
	var text string
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return "", errors.New("the file ends in the middle of a UTF-16 character")
		}
		text = decodeUTF16(data, order)
	} else {
		text = decodeBytes(bytes.TrimPrefix(data, []byte("\ufeff")))
	}
	if before, _, binaryData := strings.Cut(text, "\x00"); binaryData {
		return "", fmt.Errorf("line %d: binary data, where a text file of key=value lines is expected", 1+strings.Count(before, "\n"))
	}
	// Old DOS tools end a file with Ctrl-Z.
	return strings.TrimSuffix(strings.TrimPrefix(text, "\ufeff"), "\x1a"), nil
}

// utf16Order recognises UTF-16 by its mark, or by the zero half of the ASCII
// character with which every properties file starts.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func decodeUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// decodeBytes decides line by line, so that an old comment in one encoding
// does not garble a password in the other.
func decodeBytes(data []byte) string {
	var b strings.Builder
	for line := range bytes.Lines(data) {
		if utf8.Valid(line) {
			b.Write(line)
			continue
		}
		for _, c := range line {
			b.WriteRune(rune(c))
		}
	}
	return b.String()
}
