package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/internal/config"
)

func TestMistakesInClustersNameTheirLine(t *testing.T) {
	const a = "clusters:\n- name: a\n  bootstrap_servers: kafka\n"
	for text, want := range map[string]string{
		"clusters:\n- bootstrap_servers: kafka":           "line 2: clusters: a cluster needs a name",
		"clusters:\n- name: a":                            "line 2: clusters: a cluster needs bootstrap_servers",
		"clusters:\n- {name: -a, command_config: x}":      "line 2: name: a name has up to 40",
		a + "- {name: a, command_config: x}":              `line 4: name: two clusters are named "a"`,
		a + "  readonly: true":                            `line 4: "readonly" is not a key here`,
		a + "  read_only: maybe":                          `line 4: read_only: "maybe" is not true or false`,
		a + "  read_only:":                                "line 4: read_only: the value is missing",
		a + "  schema_registry: user:hush@registry:8081/": "line 4: schema_registry: want a URL",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestANameIsFoundHoweverItsAccentsAreSpelt(t *testing.T) {
	file, err := load(t, "clusters: [{name: zu\u0308rich, bootstrap_servers: kafka}]")
	if err == nil {
		_, err = file.Cluster("z\u00fcrich")
	}
	if err != nil {
		t.Error(err)
	}
}

func TestTheFileIsFoundByFlagThenVariableThenTheUsersDirectory(t *testing.T) {
	env := map[string]string{"XDG_CONFIG_HOME": t.TempDir()}
	getenv := func(name string) string { return env[name] }
	if file, err := config.Find("", getenv); err != nil || file.Path() != "" {
		t.Fatalf("with no file: %v, %v", file, err)
	}
	own := config.UserPath(getenv)
	if err := os.Mkdir(filepath.Dir(own), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("own-target", own); err != nil {
		t.Fatal(err)
	}
	wantMissing := func(flag, name string) {
		t.Helper()
		if _, err := config.Find(flag, getenv); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want %s to be missing", err, name)
		}
	}
	wantMissing("", own)
	env[config.EnvFile] = "of-variable"
	wantMissing("", "of-variable")
	wantMissing("of-flag", "of-flag")
}

func TestAStoredDefaultOfVersion1IsRead(t *testing.T) {
	file, err := load(t, "")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for version, want := range map[string]string{"1": "prod", "2": ""} {
		stored := `{"version": ` + version + `, "default_clusters": {"` + filepath.ToSlash(file.Path()) + `": "prod"}}`
		if err := os.WriteFile(filepath.Join(dir, "clusters.json"), []byte(stored), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := file.DefaultCluster(dir); got != want || (err == nil) != (want != "") {
			t.Errorf("version %s: got %q, %v", version, got, err)
		}
	}
}
