package alert

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
)

const secret = "T000/B000/hush"

var testEnv = map[string]string{"SLACK_URL": "https://hooks.example.com/" + secret, "BAD": "hooks.example.com/" + secret}

// parseConfig loads the text as a file, and takes the file's name off an error.
func parseConfig(t testing.TB, text string) (Config, error) {
	path := filepath.Join(t.TempDir(), "tidemark.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	config, err := LoadConfig(path, func(name string) string { return testEnv[name] })
	if err != nil {
		rest, named := strings.CutPrefix(err.Error(), path+": ")
		if !named {
			t.Errorf("the file is not named in: %v", err)
		}
		err = errors.New(rest)
	}
	return config, err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sampleConfig(t testing.TB) string {
	data, err := os.ReadFile("testdata/tidemark.yaml")
	must(t, err)
	return string(data)
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	clean := sampleConfig(t)
	for _, file := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean + "---\n",
		"---\n---\n" + clean, strings.Replace(clean, "false", "No", 1), strings.Replace(clean, "false", `"false"`, 1),
	} {
		config, err := parseConfig(t, file)
		must(t, err)
		first, second := config.routes[0], config.routes[1]
		if first.name != "payments" || first.kind != slack || !strings.HasSuffix(first.url, secret) || first.hold != 5*time.Minute || first.blind ||
			!slices.Equal(first.verdicts, []lag.Verdict{lag.DataLost, lag.AtRisk}) || !first.groups.Picks("eu-billing") || first.groups.Picks("payments-test") {
			t.Errorf("got %+v", first)
		}
		if second.name != "alertmanager" || second.hold != defaultHold || !second.blind || !second.groups.All() || second.labels["team"] != "größe" {
			t.Errorf("got %+v", second)
		}
	}
}

func TestShortFormsOfAConfig(t *testing.T) {
	for file, routes := range map[string]int{
		"": 0, "# nothing yet\n": 0, "alerts: []": 0, `version: "1"`: 0,
		"alerts: {type: Slack, url_env: SLACK_URL, hold: 0, verdicts: STUCK, name: 7}":                             1,
		"alerts:\n- &a {type: slack, url_env: SLACK_URL, groups: &g [x]}\n- {<<: *a, name: b, exclude_groups: *g}": 2,
	} {
		if config, err := parseConfig(t, file); err != nil || len(config.routes) != routes {
			t.Errorf("%q: got %d routes, %v", file, len(config.routes), err)
		}
	}
}

func TestASecretFileIsFoundBesideTheConfig(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "url"), []byte("\ufeffhttps://example.com/x\r\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "tidemark.yaml"), []byte("alerts: [{type: webhook, url_file: url}]"), 0o600))
	config, err := LoadConfig(filepath.Join(dir, "tidemark.yaml"), nil)
	if must(t, err); config.routes[0].url != "https://example.com/x" {
		t.Errorf("got %q", config.routes[0].url)
	}
}

func TestMistakesNameTheirLineAndNoSecret(t *testing.T) {
	const url = "https://hooks.example.com/" + secret
	const route = "alerts:\n- type: slack\n  url: " + url + "\n"
	for file, want := range map[string]string{
		"alert: []":                                  `line 1: "alert" is not a key here; there are alerts, clusters, dashboard_url, groups, version`,
		"later: 1\nversion: 2":                       "line 2: version: this Tidemark reads only version 1",
		"alerts:":                                    "line 1: alerts: the value is missing",
		"alerts:\n- " + url:                          "line 2: want keys with values",
		"alerts:\n- " + url + ": x":                  "line 2: this is not a key here; there are blind, clusters, exclude_groups",
		"alerts:\n- url: " + url:                     "line 2: alerts: a route needs a type",
		"alerts:\n- type: slack":                     "line 2: alerts: a route needs a url",
		"alerts:\n- type: " + url:                    "line 2: type: this is not one of webhook, slack, alertmanager",
		"alerts:\n- type: pagerduty":                 "line 2: alerts: a pagerduty route needs its integration key",
		"alerts:\n- {type: pagerduty, token: hush}":  "line 2: alerts: a pagerduty route needs its integration key",
		"alerts:\n- url: x/" + secret:                "line 2: url: want a URL",
		"alerts:\n- url: ${SLACK_URL}":               "line 2: url: variables are not expanded; name one with url_env",
		"alerts:\n- url_env: BAD":                    "line 2: url_env: want a URL",
		"alerts:\n- url_env: UNSET":                  "line 2: url_env: the environment variable UNSET is not set",
		"alerts:\n- url_env: " + url:                 "line 2: url_env: want the name of an environment variable",
		"alerts:\n- url_file: " + url:                "line 2: url_file: cannot read the file: no such file",
		route + "  url_env: SLACK_URL":               "line 4: url_env: give only one of",
		route + "  type: webhook":                    `line 4: "type" is given twice`,
		route + "  hold: 5":                          `line 4: hold: "5" is not a duration`,
		route + "  hold: -5m":                        `line 4: hold: "-5m" is not a duration`,
		route + "  hold:":                            "line 4: hold: the value is missing",
		route + "  blind: maybe":                     `line 4: blind: "maybe" is not true or false`,
		route + "  verdicts:\n  - stuck\n  - ok":     `line 6: verdicts: "ok" is not one of data_lost`,
		route + "  groups: []":                       "line 4: groups: the list is empty",
		route + "  groups: a, b":                     "line 4: groups: write a list in brackets",
		route + "  groups: [app-.*]":                 "line 4: groups: \"app-.*\" looks like a regular expression",
		route + "  groups: *-billing\n  hold: 1m":    "line 4: unknown anchor '-billing' referenced; put a pattern that starts with * in quotes",
		route + "  token: Bearer " + secret:          "line 4: token: want the token alone",
		route + "  labels: {group: x}":               "line 4: group: this label is set by Tidemark",
		route + "  labels: {a-b: x}":                 "line 4: a-b: a label's name",
		route + "  name: [" + url + "]":              "line 4: want a single value",
		route + "  token: !!int " + secret:           "line 4: cannot decode !!str as a !!int",
		route + "  labels: " + secret:                "line 4: want keys with values",
		route + "  groups:\n  - a\n  -":              "line 6: groups: the value is missing",
		route + "  groups:\n  - a\n  - ^b":           `line 6: groups: "^b" looks like`,
		"alerts: {type: slack, urls: x}":             `line 1: "urls" is not a key here`,
		strings.Repeat("a: 1\n", 101):                "line 1: over the limit of 100 keys",
		route + "\thold: 1m":                         "line 4: found a tab",
		route + " hold: 1m":                          "line 4: did not find expected key",
		route + "  name: gr\xf6\xdfe":                "line 4: incomplete UTF-8",
		route + "- {type: slack, url: 'http://a/'}":  `line 4: alerts: two routes are named "slack"`,
		route + "---\ndashboard_url: http://a.test/": "line 5: a second document",
	} {
		if _, err := parseConfig(t, file); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q:\ngot  %v\nwant %s", file, err, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(sampleConfig(f))
	f.Add("alerts: &a [*a, {type: slack, labels: &b {x: *b}}]")
	f.Fuzz(func(t *testing.T, file string) {
		config, err := parseConfig(t, file)
		if err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Fatalf("no line in: %v", err)
		}
		if err == nil && slices.ContainsFunc(config.routes, func(r *route) bool { return r.hold < 0 || len(r.verdicts) == 0 || alertmanagerURL(r.url) == "" }) {
			t.Fatalf("got %+v", config)
		}
	})
}
