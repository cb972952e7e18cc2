package alert

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/timeline"
)

const defaultHold = 2 * time.Minute

// defaultVerdicts leave out those that a healthy group may have for long.
var defaultVerdicts = []lag.Verdict{
	lag.DataLost, lag.AtRisk, lag.PastEnd, lag.Missing, lag.Stuck, lag.Rebalancing, lag.Stopped, lag.Blocked, lag.FallingBehind, lag.Expiring,
}

// Config is the routes of a tidemark.yaml, checked and with their secrets. Its zero value sends nothing.
type Config struct {
	dashboard string
	routes    []*route
}

// Empty reports whether there is no route.
func (c Config) Empty() bool { return len(c.routes) == 0 }

// For returns the routes that apply to the cluster of this name.
func (c Config) For(cluster string) Config {
	c.routes = slices.DeleteFunc(slices.Clone(c.routes), func(r *route) bool { return r.clusters != nil && !slices.Contains(r.clusters, cluster) })
	return c
}

// route sends the alerts of some groups to one place.
type route struct {
	name     string
	kind     string
	url      string   // a secret
	token    string   // a secret
	clusters []string // nil for all
	groups   pattern.Filter
	verdicts []lag.Verdict
	hold     time.Duration
	blind    bool
	labels   map[string]string
	takeBack func(timeline.Event) string // as in Options
}

// LoadConfig reads a file for its routes alone.
func LoadConfig(path string, getenv func(string) string) (Config, error) {
	file, err := config.Load(path)
	if err != nil {
		return Config{}, err
	}
	return NewConfig(file, getenv)
}

// NewConfig checks a file's routes. An error names the line, and never holds a secret.
func NewConfig(file *config.File, getenv func(string) string) (Config, error) {
	c := Config{dashboard: file.DashboardURL}
	if err := config.CheckURL(c.dashboard); c.dashboard != "" && err != nil {
		return Config{}, file.At("dashboard_url").Errorf("%w", err)
	}
	for i, entry := range file.Alerts {
		at := file.At("alerts", i)
		r, err := newRoute(entry, at, getenv)
		if err != nil {
			return Config{}, err
		}
		if slices.ContainsFunc(c.routes, func(other *route) bool { return other.name == r.name }) {
			return Config{}, at.Errorf("two routes are named %q; give each its own name", r.name)
		}
		c.routes = append(c.routes, r)
	}
	return c, nil
}

var (
	routeName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\d_ .-]{1,40}$`) })
	labelName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)
)

func newRoute(e config.Route, at config.Place, getenv func(string) string) (r *route, err error) {
	kind := strings.ToLower(e.Type)
	r = &route{
		name: cmp.Or(e.Name, kind), kind: kind, clusters: e.Clusters, groups: pattern.Filter{Include: e.Groups, Exclude: e.ExcludeGroups},
		hold: defaultHold, blind: e.Blind == nil || bool(*e.Blind), labels: map[string]string{},
	}
	maps.Copy(r.labels, e.Labels)
	if e.Hold != nil {
		r.hold = time.Duration(*e.Hold)
	}
	if r.url, err = at.Secret(config.Secret{Key: "url", Literal: e.URL, Env: e.URLEnv, File: e.URLFile}, getenv, config.CheckURL); err != nil {
		return nil, err
	}
	if r.token, err = at.Secret(config.Secret{Key: "token", Literal: e.Token, Env: e.TokenEnv, File: e.TokenFile}, getenv, checkToken); err != nil {
		return nil, err
	}
	if err := at.At("clusters").CheckClusterNames(e.Clusters); err != nil {
		return nil, err
	}
	if r.verdicts, err = parseVerdicts(e.Verdicts, at.At("verdicts")); err != nil {
		return nil, err
	}
	if kind == pagerDuty {
		r.url = cmp.Or(r.url, pagerDutyURL)
	}
	switch {
	case kind == "":
		return nil, at.Errorf("a route needs a type: %s", strings.Join(kinds, ", "))
	case !slices.Contains(kinds, kind):
		return nil, at.At("type").Errorf("%s is not one of %s", config.Quote(e.Type), strings.Join(kinds, ", "))
	case r.url == "":
		return nil, at.Errorf("a route needs a url, url_env or url_file")
	case kind == pagerDuty && len(r.token) != routingKeyLength:
		return nil, at.Errorf("a pagerduty route needs its integration key, of %d characters, as token, token_env or token_file", routingKeyLength)
	case !routeName().MatchString(r.name):
		return nil, at.At("name").Errorf("a name has up to 40 letters, digits, spaces and . _ -")
	}
	return r, checkLabels(r.labels, at.At("labels"))
}

func checkLabels(labels map[string]string, at config.Place) error {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		switch {
		case !labelName.MatchString(name):
			return at.At(name).Errorf("a label's name may hold only letters, digits and _")
		case slices.Contains([]string{"alertname", "cluster", "group", "verdict"}, name):
			return at.At(name).Errorf("this label is set by Tidemark")
		}
	}
	return nil
}

func parseVerdicts(words []string, at config.Place) ([]lag.Verdict, error) {
	if words == nil {
		return defaultVerdicts, nil
	}
	var names []string
	for v := lag.DataLost; v > lag.Unknown; v-- {
		names = append(names, v.String())
	}
	verdicts := make([]lag.Verdict, len(words))
	for i, word := range words {
		if word = strings.ToLower(word); !slices.Contains(names, word) || verdicts[i].UnmarshalText([]byte(word)) != nil {
			return nil, at.At(i).Errorf("%s is not one of %s", config.Quote(word), strings.Join(names, ", "))
		}
	}
	return verdicts, nil
}

func checkToken(s string) error {
	if s == "" || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New(`want the token alone, on one line and without "Bearer"`)
	}
	return nil
}
