package lag_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/policy"
)

func readPolicies(t *testing.T, yaml string) (lag.Policies, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tidemark.yaml")
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	return policy.Read(file, "prod")
}

func rulesFrom(t *testing.T, yaml string) lag.Rules {
	t.Helper()
	policies, err := readPolicies(t, yaml)
	if err != nil {
		t.Fatal(err)
	}
	return lag.Rules{MaxTimeLag: time.Minute, Window: 10 * time.Second, Policies: policies}
}

func TestForEachKeyTheFirstEntryWins(t *testing.T) {
	rules := rulesFrom(t, `groups:
  - {match: nightly-*, clusters: stage, max_time_lag: 1h}
  - {match: [other, nightly-*], clusters: [prod], max_time_lag: 26h}
  - {match: checkout, required: yes, window: 2m, auto_offset_reset: Largest}
  - {match: [scratch-*], ignore: true}
  - {match: console-consumer-7, ignore: false}
  - match: [billing, scratch-1]
    ignore_until: 2026-03-01 09:01
  - {match: shipping, ignore_until: 2026-03-01T17:59:00+09:00}
  - {match: /n.*/, max_time_lag: 5m, window: 0}
clusters: [{name: prod, bootstrap_servers: "a:1"}, {name: stage, bootstrap_servers: "b:1"}]
`)
	for name, want := range map[string]string{
		"plain":              "1m0s 10s false  false []",
		"nightly-a":          "26h0m0s 0s false  false [{max_time_lag 26h nightly-* 3} {window 0 /n.*/ 10}]",
		"checkout":           "1m0s 2m0s true latest false",
		"scratch-1":          "1m0s 10s false  true",
		"billing":            "1m0s 10s false  true [{ignore_until 2026-03-01T09:01:00Z billing 8}]",
		"shipping":           "1m0s 10s false  false",
		"console-consumer-1": "1m0s 10s false  true []",
		"console-consumer-7": "1m0s 10s false  false",
	} {
		p := rules.For(&lag.GroupState{Name: name, ReadAt: now})
		got := fmt.Sprintf("%s %s %t %s %t %v", p.MaxTimeLag, p.Window, p.Required, p.AutoOffsetReset, p.Ignored, p.Settings)
		if !strings.HasPrefix(got, want) || p.IgnoredUntil.IsZero() == (name == "billing") {
			t.Errorf("%s: got %s until %s, want %s", name, got, p.IgnoredUntil, want)
		}
	}
	if rules.For(&lag.GroupState{Name: "console-consumer-1", Members: make([]lag.Member, 1)}).Ignored {
		t.Error("a console consumer that is running is ignored")
	}
}

func TestABadEntryNamesItsLine(t *testing.T) {
	for entry, want := range map[string]string{
		"{window: 1m}":                                     "needs match",
		"{match: a}":                                       "sets nothing",
		"{match: a, max_lag: 1m}":                          `"max_lag" is not a key here`,
		"{match: a, max_time_lag: 60}":                     "not a duration",
		"{match: a, auto_offset_reset: first}":             "not one of earliest",
		"{match: a, ignore_until: 2h}":                     "not a date",
		"{match: a, ignore_until: '09:00'}":                "not a date",
		"{match: a, ignore_until: 2027-02-30}":             "not a date",
		"{match: a, ignore: no, ignore_until: 2027-01-05}": "only one of",
		"{match: a-.*, ignore: true}":                      "regular expression",
	} {
		if _, err := readPolicies(t, "groups:\n  - "+entry); err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestAnEarlierIgnoreHoldsOverALaterIgnoreUntil(t *testing.T) {
	rules := rulesFrom(t, "groups: [{match: checkout, ignore: false}, {match: '*', ignore_until: 2027-01-05 09:00}]")
	for name, want := range map[string]bool{"checkout": false, "search": true} {
		if p := rules.For(&lag.GroupState{Name: name, ReadAt: now}); p.Ignored != want || len(p.Settings) != 1 {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}
