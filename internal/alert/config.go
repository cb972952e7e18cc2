package alert

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/pattern"
)

const (
	configVersion = "1"
	defaultHold   = 2 * time.Minute
)

// defaultVerdicts leave out those that a healthy group may have for long.
var defaultVerdicts = []lag.Verdict{
	lag.DataLost, lag.AtRisk, lag.PastEnd, lag.Stuck, lag.Stopped, lag.Blocked, lag.FallingBehind, lag.Expiring,
}

// Config is a tidemark.yaml. Its zero value sends nothing.
type Config struct {
	dashboard string
	routes    []*route
}

// Empty reports whether there is no route.
func (c Config) Empty() bool { return len(c.routes) == 0 }

// route sends the alerts of some groups to one place.
type route struct {
	name     string
	kind     string
	url      string // a secret
	token    string // a secret
	groups   pattern.Filter
	verdicts []lag.Verdict
	hold     time.Duration
	blind    bool
	labels   map[string]string
}

// LoadConfig reads a file. An error names the line, and never holds a secret.
func LoadConfig(path string, getenv func(string) string) (Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the configuration: %w", err)
	}
	readFile := func(name string) ([]byte, error) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		return os.ReadFile(name)
	}
	config, err := parseConfig(data, sources{getenv, readFile})
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func parseConfig(data []byte, from sources) (config Config, err error) {
	roots, err := documents(data)
	switch {
	case err != nil:
		return config, syntaxError(data, err)
	case len(roots) == 0:
		return config, nil
	case len(roots) > 1:
		return config, errorAt(roots[1], "a second document starts here; the file must hold one")
	}
	root := roots[0]
	// A newer file is to be refused as such, and not for some key that is new.
	for i := 0; root.Kind == yaml.MappingNode && i+1 < len(root.Content); i += 2 {
		if v := root.Content[i+1]; root.Content[i].Value == "version" && v.Value != configVersion {
			return config, errorAt(v, "this Tidemark reads only version %s", configVersion)
		}
	}
	err = readMapping(root, map[string]reader{
		"version":       func(*yaml.Node) error { return nil },
		"dashboard_url": into(&config.dashboard, parseURL),
		"alerts": each(func(n *yaml.Node) error {
			r, err := parseRoute(n, from)
			if err == nil && slices.ContainsFunc(config.routes, func(other *route) bool { return other.name == r.name }) {
				return errorAt(n, "two routes are named %q; give each its own name", r.name)
			}
			config.routes = append(config.routes, r)
			return err
		}),
	})
	return config, err
}

func parseRoute(n *yaml.Node, from sources) (*route, error) {
	r := &route{hold: defaultHold, blind: true, labels: map[string]string{}}
	readers := map[string]reader{
		"name":           into(&r.name, parseName),
		"type":           into(&r.kind, parseKind),
		"groups":         list(&r.groups.Include, pattern.Parse),
		"exclude_groups": list(&r.groups.Exclude, pattern.Parse),
		"verdicts":       list(&r.verdicts, parseVerdict),
		"hold":           into(&r.hold, parseHold),
		"blind":          into(&r.blind, parseBool),
		"labels":         r.readLabels,
	}
	from.addSecret(readers, "url", &r.url, parseURL)
	from.addSecret(readers, "token", &r.token, parseToken)
	switch err := readMapping(n, readers); {
	case err != nil:
		return nil, err
	case r.kind == "":
		return nil, errorAt(n, "a route needs a type: %s", strings.Join(kinds, ", "))
	case r.url == "":
		return nil, errorAt(n, "a route needs a url, url_env or url_file")
	}
	if r.name == "" {
		r.name = r.kind
	}
	if r.verdicts == nil {
		r.verdicts = defaultVerdicts
	}
	return r, nil
}

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

func (r *route) readLabels(n *yaml.Node) error {
	return eachPair(n, func(key, value *yaml.Node) error {
		switch {
		case !labelName.MatchString(key.Value):
			return errorAt(key, "a label's name may hold only letters, digits and _")
		case slices.Contains([]string{"alertname", "cluster", "group", "verdict"}, key.Value):
			return errorAt(key, "the label %s is set by Tidemark", key.Value)
		}
		return scalar(func(s string) error {
			r.labels[key.Value] = s
			return nil
		})(value)
	})
}
