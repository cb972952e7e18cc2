package text

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decoder drops a byte order mark, and turns the UTF-16 that one announces, as PowerShell and
// Notepad save it, into UTF-8. Bytes with no mark pass unchanged.
func Decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode is Decoder for a whole file.
func Decode(data []byte) []byte {
	decoded, _, _ := transform.Bytes(Decoder(), data) // it cannot fail: bad UTF-16 becomes U+FFFD
	return decoded
}
