// Package jaas parses the value of Kafka's sasl.jaas.config setting, and JAAS files.
//
// Errors never quote the text: after one misplaced quote, any part of it may
// be a piece of a password.
package jaas

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Module is a login module's class name and its options.
type Module struct {
	Name    string
	Options map[string]string
}

var controlFlags = []string{"required", "requisite", "sufficient", "optional"}

// Parse reads exactly one entry of the form
//
//	class.Name required key="value" other='value' flag=true;
//
// with Java's comments and string escapes. The last of a repeated option wins.
func Parse(text string) (Module, error) {
	s := &scanner{rest: text}
	name, err := s.text()
	if err != nil || name == "" {
		return Module{}, errors.New("it must start with the login module's class name")
	}
	flag, err := s.text()
	if err != nil || !slices.Contains(controlFlags, strings.ToLower(flag)) {
		return Module{}, errors.New(`"required" must follow the login module's class name; leave out any quotes or "KafkaClient { }" around the entry`)
	}
	module := Module{Name: name, Options: map[string]string{}}
	for n := 1; !s.take(';'); n++ {
		if s.atEnd() {
			return Module{}, errors.New(`it must end with ";", and each line but its last with "\"`)
		}
		key, value, err := s.option()
		if err != nil {
			return Module{}, fmt.Errorf("option %d: %w", n, err)
		}
		module.Options[key] = value
	}
	if !s.atEnd() {
		return Module{}, errors.New(`nothing may follow the ";": only one login module is allowed`)
	}
	return module, nil
}

func (s *scanner) option() (key, value string, err error) {
	if key, err = s.text(); err != nil || !s.take('=') {
		return "", "", errors.New(`expected name="value"; a value with punctuation needs quotes, and a quote inside it a backslash (two in a properties file)`)
	}
	value, err = s.text()
	return key, value, err
}
