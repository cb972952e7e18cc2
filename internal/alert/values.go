package alert

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/when"
)

// sources are where a secret may be kept, outside the file.
type sources struct {
	getenv   func(string) string
	readFile func(string) ([]byte, error)
}

// addSecret lets a value be given as key, key_env or key_file, but only once.
func (s sources) addSecret(readers map[string]reader, key string, value *string, parse func(string) (string, error)) {
	literal := func(text string) (string, error) {
		if strings.Contains(text, "${") || strings.HasPrefix(text, "$") {
			return "", fmt.Errorf("variables are not expanded; name one with %s_env", key)
		}
		return text, nil
	}
	for suffix, fetch := range map[string]func(string) (string, error){"": literal, "_env": s.fromEnv, "_file": s.fromFile} {
		readers[key+suffix] = scalar(func(text string) (err error) {
			if *value != "" {
				return fmt.Errorf("give only one of %[1]s, %[1]s_env and %[1]s_file", key)
			}
			if text, err = fetch(text); err == nil {
				*value, err = parse(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
			}
			return err
		})
	}
}

// word is what a message may repeat: anything else could be a misplaced secret.
var word = regexp.MustCompile(`^[\pL\d_ .-]{1,40}$`)

func quoted(s string) string {
	if !word.MatchString(s) {
		return "this"
	}
	return fmt.Sprintf("%q", s)
}

func (s sources) fromEnv(name string) (string, error) {
	if !labelName.MatchString(name) {
		return "", errors.New("want the name of an environment variable, with no $")
	}
	if value := s.getenv(name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("the environment variable %s is not set", name)
}

func (s sources) fromFile(name string) (string, error) {
	data, err := s.readFile(name)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot read the file: %w", failure.Err)
	}
	return string(data), err
}

func parseURL(s string) (string, error) {
	u, err := url.Parse(s)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsFunc(s, unicode.IsSpace) {
		return "", errors.New("want a URL that starts with http:// or https://, with a host and no spaces")
	}
	return s, nil
}

func parseToken(s string) (string, error) {
	if s == "" || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New(`want the token alone, on one line and without "Bearer"`)
	}
	return s, nil
}

func parseName(s string) (string, error) {
	if !word.MatchString(s) {
		return "", errors.New("a name has up to 40 letters, digits, spaces and . _ -")
	}
	return s, nil
}

func parseKind(s string) (string, error) {
	if kind := strings.ToLower(s); slices.Contains(kinds, kind) {
		return kind, nil
	}
	return "", fmt.Errorf("%s is not one of %s", quoted(s), strings.Join(kinds, ", "))
}

func parseVerdict(s string) (v lag.Verdict, err error) {
	var names []string
	for v := lag.DataLost; v > lag.Unknown; v-- {
		names = append(names, v.String())
	}
	if s = strings.ToLower(s); !slices.Contains(names, s) {
		return v, fmt.Errorf("%s is not one of %s", quoted(s), strings.Join(names, ", "))
	}
	return v, v.UnmarshalText([]byte(s))
}

func parseHold(s string) (time.Duration, error) {
	if s == "0" {
		return 0, nil
	}
	d, err := when.Duration(s)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%s is not a duration such as 90s or 5m", quoted(s))
	}
	return d, nil
}

func parseBool(s string) (b bool, err error) {
	if (&yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(s)}).Decode(&b) != nil || s == "~" || strings.EqualFold(s, "null") {
		return false, fmt.Errorf("%s is not true or false", quoted(s))
	}
	return b, nil
}
