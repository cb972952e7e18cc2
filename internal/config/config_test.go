package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/tidemark/internal/config"
)

// The mistakes that a file can hold are tested with the routes' rules, in package alert.

func load(t *testing.T, text string) (*config.File, error) {
	path := filepath.Join(t.TempDir(), "tidemark.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path)
}

func TestLoadLeavesSecretsAndDefaultsToItsUser(t *testing.T) {
	file, err := load(t, "alerts:\n- url_file: absent\n- hold: 1d\n  blind: off\n  verdicts:\n  - a\n  - b\n")
	if err != nil {
		t.Fatal(err)
	}
	want := config.List[config.Route]{
		{URLFile: "absent"},
		{Hold: new(config.Duration(24 * time.Hour)), Blind: new(config.Bool(false)), Verdicts: config.Words{"a", "b"}},
	}
	if diff := cmp.Diff(want, file.Alerts); diff != "" {
		t.Error(diff)
	}
	for want, at := range map[string]config.Place{
		"line 7: verdicts: bad": file.At("alerts", 1, "verdicts", 1),
		"line 3: alerts: bad":   file.At("alerts", 1, "absent"),
	} {
		if got := at.Errorf("bad").Error(); !strings.HasSuffix(got, "tidemark.yaml: "+want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAHugeFileIsRefused(t *testing.T) {
	if _, err := load(t, strings.Repeat("#", 1<<20+1)); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}
