// Package verbatim keeps arbitrary bytes intact in JSON, which would otherwise
// replace whatever is not UTF-8.
package verbatim

import (
	"encoding/json"
	"errors"
	"unicode/utf8"
)

// String is written as a JSON string if it is UTF-8, and as {"base64": "..."}
// if it is not.
type String string

type encoded struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (s String) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(s)) {
		return json.Marshal(string(s))
	}
	return json.Marshal(encoded{[]byte(s)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *String) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) == nil {
		return nil
	}
	var e encoded
	if err := json.Unmarshal(data, &e); err != nil || e.Base64 == nil {
		return errors.New(`want a string or {"base64": "..."}`)
	}
	*s = String(e.Base64)
	return nil
}
