package dropin

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func (r *run) validateRegex(pattern string) {
	if fault := regexFault(pattern); fault != "" {
		r.failed = true
		r.printf("The regular expression `%s` is invalid: %s.\n", pattern, fault)
	} else {
		r.printf("The regular expression `%s` is valid.\n", pattern)
	}
}

// regexFault returns what RE2/J, which brokers use, has against a pattern, or
// "". RE2/J is a port of Go's parser, so only their few differences need code.
func regexFault(pattern string) string {
	pattern = escapes.ReplaceAllStringFunc(pattern, escapeForGo)
	for {
		parsed, err := syntax.Parse(pattern, syntax.Perl)
		fault, ok := errors.AsType[*syntax.Error](err)
		switch {
		case !ok && repeatsName(parsed.CapNames()):
			return "duplicate capture group name"
		case !ok:
			return ""
		case fault.Code == syntax.ErrUnexpectedParen:
			return string(syntax.ErrInternalError)
		case fault.Code == syntax.ErrInvalidRepeatSize && regexParses("a"+fault.Expr):
			// Only Go limits the product of nested counts.
			pattern = strings.ReplaceAll(pattern, fault.Expr, "{0}")
		default:
			return string(fault.Code)
		}
	}
}

func regexParses(pattern string) bool {
	_, err := syntax.Parse(pattern, syntax.Perl)
	return err == nil
}

func repeatsName(names []string) bool {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	slices.Sort(names)
	return len(slices.Compact(names)) < len(names)
}

var escapes = regexp.MustCompile(`(?s)\\Q.*?(\\E|$)|\\[pP]\{[^}]*\}|\\.`)

// escapeForGo returns an escape that Go judges as RE2/J judges this one. RE2/J
// lets any character beyond ASCII be escaped, and knows Unicode classes only by
// their exact, short names.
func escapeForGo(escape string) string {
	if escape[1] >= utf8.RuneSelf {
		return escape[1:]
	}
	if len(escape) == 2 || escape[1] == 'Q' {
		return escape
	}
	name := strings.TrimPrefix(escape[3:len(escape)-1], "^")
	if name == "Any" || unicode.Scripts[name] != nil || unicode.Categories[name] != nil && name != "LC" && name != "Cn" {
		return `\pL`
	}
	return `\p{unknown class}`
}
