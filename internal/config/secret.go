package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

var variable = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// Secret is a value that may be given as KEY, KEY_env or KEY_file.
type Secret struct{ Key, Literal, Env, File string }

// Secret fetches and checks a secret of the mapping at p. It returns "" if none was given.
func (p Place) Secret(s Secret, getenv func(string) string, check func(string) error) (value string, err error) {
	key := s.Key
	switch {
	case s.File != "":
		key += "_file"
		value, err = p.file.readSecret(s.File)
	case s.Env != "":
		key += "_env"
		value, err = fromEnvironment(s.Env, getenv)
	case strings.Contains(s.Literal, "${") || strings.HasPrefix(s.Literal, "$"):
		err = fmt.Errorf("variables are not expanded; name one with %s_env", key)
	case s.Literal != "":
		value = s.Literal
	default:
		return "", nil
	}
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	if given := slices.DeleteFunc([]string{s.Literal, s.Env, s.File}, func(v string) bool { return v == "" }); len(given) > 1 {
		err = fmt.Errorf("give only one of %[1]s, %[1]s_env and %[1]s_file", s.Key)
	} else if err == nil {
		err = check(value)
	}
	if err != nil {
		return "", p.At(key).Errorf("%w", err)
	}
	return value, nil
}

func fromEnvironment(name string, getenv func(string) string) (string, error) {
	if !variable.MatchString(name) {
		return "", errors.New("want the name of an environment variable, with no $")
	}
	if value := getenv(name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("the environment variable %s is not set", name)
}

// readSecret keeps the file's name out of its errors: it may be the secret itself, misplaced.
func (f *File) readSecret(name string) (string, error) {
	data, err := readText(f.beside(name))
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot read the file: %w", failure.Err)
	}
	return string(data), err
}
