package connect

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/kafkaconf/properties"
)

const fromFlag = "-X"

// setting is a value, and where it came from.
type setting struct {
	value  string
	origin string // fromFlag, or a file and line
}

func (s setting) overridden() bool { return s.origin == fromFlag }

// config is the file and -X, merged. An empty value counts as no value, so
// that -X key= takes a line of the file back.
type config struct {
	settings map[string]setting
	dir      string // of the file
	getenv   func(string) string
	warnings []string
	secrets  []string
}

func readConfig(src Sources) (*config, error) {
	c := &config{settings: map[string]setting{}, getenv: src.Getenv}
	if c.getenv == nil {
		c.getenv = func(string) string { return "" }
	}
	if src.File != "" {
		if err := c.readFile(c.resolve(src.File)); err != nil {
			return nil, fmt.Errorf("cannot read the client settings: %w", err)
		}
	}
	for i, override := range src.Overrides {
		key, value, ok := strings.Cut(override, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, fmt.Errorf("-X number %d is not of the form key=value", i+1)
		}
		c.settings[canonical(key)] = setting{value, fromFlag}
	}
	return c, nil
}

var dottedKey = regexp.MustCompile(`^[a-z]+\.[\w.-]+$`)

func (c *config) readFile(path string) error {
	text, err := properties.ReadText(path)
	if err != nil {
		return err
	}
	// With every value verbatim there is nothing to go wrong, and the keys show
	// which tools the file was written for.
	verbatim, _ := properties.Parse(text, func(string) bool { return true })
	forLibrdkafka := writtenForLibrdkafka(verbatim)
	entries, err := properties.Parse(text, func(key string) bool {
		// PEM text cannot fit librdkafka's single line, and holds no backslash of its own.
		return forLibrdkafka && !strings.HasSuffix(key, ".pem")
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	// Nearly every key of Kafka's has a dot, and a file of another kind parses all the same.
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e properties.Entry) bool { return dottedKey.MatchString(e.Key) }) {
		c.warnf("%s does not look like a file of Kafka client properties", path)
	}
	c.dir = filepath.Dir(path)
	spelling := map[string]string{}
	for _, e := range entries {
		key, origin := canonical(e.Key), fmt.Sprintf("%s line %d", path, e.Line)
		if other, ok := spelling[key]; ok && other != e.Key && !strings.EqualFold(c.get(key), e.Value) {
			return fmt.Errorf("%s: %s and %s disagree; keep one", origin, e.Key, other)
		}
		if vocabulary[e.Key] == librdkafkaOnly && !strings.HasSuffix(e.Key, ".pem") && !slices.Contains(verbatim, e) {
			c.warnf("%s: the file has settings of Java's, so a backslash in %s is an escape, as it is not for kcat", origin, e.Key)
		}
		spelling[key], c.settings[key] = e.Key, setting{e.Value, origin}
	}
	return nil
}

func (c *config) get(key string) string { return c.settings[key].value }

// keys returns the keys that have a value, in order.
func (c *config) keys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.settings)), func(key string) bool { return c.get(key) == "" })
}

// name returns a key with its origin, to start an error with.
func (c *config) name(key string) string {
	if c.settings[key].overridden() {
		return fromFlag + " " + key
	}
	return c.settings[key].origin + ": " + key
}

// plainWord matches values that cannot have swallowed the next line, and with
// it a password.
var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.,$"'-]{1,120}$`) })

func (c *config) refuseValue(key, advice string) error {
	if value := c.get(key); plainWord().MatchString(value) {
		return fmt.Errorf("%s=%s is not supported; %s", c.name(key), value, advice)
	}
	return fmt.Errorf("%s has a value that is not supported; %s", c.name(key), advice)
}

func (c *config) flag(key string, otherwise bool) (bool, error) {
	if c.get(key) == "" {
		return otherwise, nil
	}
	value, err := strconv.ParseBool(strings.ToLower(c.get(key)))
	if err != nil {
		return false, c.refuseValue(key, "use true or false")
	}
	return value, nil
}

func (c *config) millis(key string, otherwise time.Duration) (time.Duration, error) {
	if c.get(key) == "" {
		return otherwise, nil
	}
	value, err := strconv.ParseInt(c.get(key), 10, 32)
	if err != nil || value <= 0 {
		return 0, c.refuseValue(key, "use a number of milliseconds")
	}
	return time.Duration(value) * time.Millisecond, nil
}

func splitList(value string) []string {
	return strings.Fields(strings.ReplaceAll(value, ",", " "))
}

// resolve expands ~, and looks beside the settings file for what a relative
// path does not find in the working directory.
func (c *config) resolve(path string) string {
	if path == "" {
		return ""
	}
	if strings.HasPrefix(filepath.ToSlash(path), "~/") {
		if home := cmp.Or(c.getenv("HOME"), c.getenv("USERPROFILE")); home != "" {
			return filepath.Join(home, path[1:])
		}
	}
	if beside := filepath.Join(c.dir, path); !filepath.IsAbs(path) && !exists(path) && exists(beside) {
		return beside
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *config) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *config) warnUnused(prefix, reason string) {
	unused := slices.DeleteFunc(c.keys(), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	if len(unused) > 0 {
		c.warnf("%s; not used: %s", reason, strings.Join(unused, ", "))
	}
}
