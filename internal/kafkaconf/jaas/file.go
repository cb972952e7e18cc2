package jaas

import (
	"errors"
	"iter"
	"regexp"
	"strings"
)

var fileOption = regexp.MustCompile(`-Djava\.security\.auth\.login\.config==?["']?(?:file:)?([^\s"']+)`)

// FileIn returns the JAAS file that a JVM's options name, or "".
func FileIn(options string) (file string) {
	for _, match := range fileOption.FindAllStringSubmatch(options, -1) {
		file = match[1]
	}
	return file
}

// token matches the punctuation of a JAAS file, and the strings and comments in which that is only text.
var token = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|(?s:/\*.*?\*/)|//.*|[{};]|[^"'/{};]+|(?s:.)`)

// parts yields each brace and semicolon, with the text before it less its comments. The last part has no mark.
func parts(text string) iter.Seq2[string, string] {
	return func(yield func(before, mark string) bool) {
		var before strings.Builder
		for _, piece := range token.FindAllString(text, -1) {
			switch {
			case strings.HasPrefix(piece, "/*") || strings.HasPrefix(piece, "//"):
				before.WriteString(" ")
			case piece != "{" && piece != "}" && piece != ";":
				before.WriteString(piece)
			case !yield(strings.TrimSpace(before.String()), piece):
				return
			default:
				before.Reset()
			}
		}
		yield(strings.TrimSpace(before.String()), "")
	}
}

// Sections returns the login modules of each section of a file that holds `Name { module; module; };`.
// Its errors quote nothing, since any part of a malformed file may be a password.
func Sections(text string) (map[string][]string, error) {
	sections, section := map[string][]string{}, ""
	for before, mark := range parts(text) {
		switch inside := section != ""; {
		case !inside && mark == "{" && len(strings.Fields(before)) == 1:
			section = strings.Trim(before, `"`)
			if _, repeated := sections[section]; repeated {
				return nil, errors.New("two sections have the same name")
			}
			sections[section] = nil
		case inside && mark == ";":
			sections[section] = append(sections[section], before+";")
		case inside && mark == "}" && before == "":
			section = ""
		case !inside && (mark == ";" || mark == "") && before == "":
		default:
			return nil, errors.New(`a JAAS file must be sections such as KafkaServer { MODULE required user_NAME="PASSWORD"; }; with no brace or semicolon missing`)
		}
	}
	return sections, nil
}
