package verbatim

import (
	"encoding/json"
	"testing"
)

func TestRoundTrip(t *testing.T) {
	for s, want := range map[String]string{"": `""`, "größe\x1b": `"größe\u001b"`, "\xff\x00": `{"base64":"/wA="}`} {
		data, err := json.Marshal(s)
		if err != nil || string(data) != want {
			t.Errorf("Marshal(%q) = %s, %v; want %s", s, data, err, want)
		}
		var back String
		if err := json.Unmarshal(data, &back); err != nil || back != s {
			t.Errorf("Unmarshal(%s) = %q, %v; want %q", data, back, err, s)
		}
	}
}

func TestOtherValuesAreRefused(t *testing.T) {
	for _, data := range []string{`7`, `{}`, `{"base64":"*"}`, `["a"]`} {
		var s String
		if err := json.Unmarshal([]byte(data), &s); err == nil {
			t.Errorf("Unmarshal(%s) = %q, want an error", data, s)
		}
	}
}
