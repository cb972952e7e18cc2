// Package pattern picks groups and topics by name.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Pattern matches whole names.
type Pattern struct {
	re   *regexp.Regexp
	text string
}

// Parse reads a name in which * stands for any text and ? for one character, or
// a regular expression between slashes.
func Parse(s string) (Pattern, error) {
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(s))
	switch {
	case s == "":
		return Pattern{}, errors.New("a pattern cannot be empty")
	case len(s) > 2 && s[0] == '/' && s[len(s)-1] == '/':
		expression = s[1 : len(s)-1]
	case looksRegular(s): // as a plain name it would silently match nothing
		return Pattern{}, fmt.Errorf("%q looks like a regular expression: write /%s/, or use * for any text", s, s)
	}
	if _, err := regexp.Compile(expression); err != nil { // by itself, so that it cannot close the group below
		return Pattern{}, fmt.Errorf("%q is not a valid pattern: %w", s, err)
	}
	re, err := regexp.Compile(`^(?s:` + expression + `)$`)
	if err != nil {
		return Pattern{}, fmt.Errorf("%q is not a valid pattern: %w", s, err)
	}
	return Pattern{re, s}, nil
}

// Matches reports whether the whole name fits.
func (p Pattern) Matches(name string) bool { return p.re.MatchString(name) }

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.text }

// Literal reports whether the pattern is a plain name, which matches nothing else.
func (p Pattern) Literal() bool { return !strings.ContainsAny(p.text, "*?") && p.Matches(p.text) }

func looksRegular(s string) bool {
	return strings.HasPrefix(s, "^") || strings.HasPrefix(s, ".*") || strings.HasSuffix(s, "$") || strings.ContainsAny(s, `|\[`) ||
		strings.Contains(s, ".+") || strings.Contains(s, "-.*") || strings.Contains(s, "_.*")
}

// Filter picks names. Its zero value picks all.
type Filter struct {
	Include []Pattern // none means all
	Exclude []Pattern
}

// Picks reports whether a name is included and not excluded.
func (f Filter) Picks(name string) bool {
	matches := func(p Pattern) bool { return p.re.MatchString(name) }
	return (len(f.Include) == 0 || slices.ContainsFunc(f.Include, matches)) && !slices.ContainsFunc(f.Exclude, matches)
}

// All reports whether the filter is sure to pick every name.
func (f Filter) All() bool { return len(f.Include) == 0 && len(f.Exclude) == 0 }
