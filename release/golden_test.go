package release

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite testdata/golden, and add new names to testdata/surface")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectGolden compares got with testdata/golden/NAME.txt.
func expectGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", "golden", name+".txt")
	if *update {
		must(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s differs (-want +got). If that is meant, run go test ./release -update\n%s", path, diff)
	}
}

// expectSurface fails for each line of testdata/surface/NAME.txt that is not among names.
func expectSurface(t *testing.T, name string, names []string) {
	t.Helper()
	path := filepath.Join("testdata", "surface", name+".txt")
	data, err := os.ReadFile(path)
	must(t, err)
	released := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	for _, line := range released {
		if !slices.Contains(names, line) {
			t.Errorf("%s: this was released, and has gone or changed: %s", path, line)
		}
	}
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(append(released, names...))))
		must(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600))
	}
}

// jsonFields lists the path and type of each value in a stream of JSON. Any value may be null.
func jsonFields(t *testing.T, source, stream string) (fields []string) {
	t.Helper()
	var walk func(path string, value any)
	walk = func(path string, value any) {
		kind := ""
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				fields = append(fields, source+": "+path+"."+key)
				walk(path+"."+key, child)
			}
		case []any:
			for _, child := range value {
				walk(path+"[]", child)
			}
		case string:
			kind = "string"
		case float64:
			kind = "number"
		case bool:
			kind = "boolean"
		}
		if kind != "" {
			fields = append(fields, source+": "+path+" "+kind)
		}
	}
	for decoder := json.NewDecoder(strings.NewReader(stream)); decoder.More(); {
		var value any
		must(t, decoder.Decode(&value))
		walk("", value)
	}
	return fields
}

func indented(t *testing.T, document string) string {
	t.Helper()
	var out bytes.Buffer
	must(t, json.Indent(&out, []byte(document), "", "  "))
	return out.String()
}

// unstable is what differs from run to run, with what stands for it.
var unstable = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`127\.0\.0\.1:\d+`), "127.0.0.1:PORT"},
	{regexp.MustCompile(`("port": )\d+`), "${1}0"},
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UUID"},
	{regexp.MustCompile(`11:5\d(:\d\d(\.\d+)?)?`), "11:5x"}, // read from the broker's clock, which runs
	{regexp.MustCompile(`("user": )".*"(,\n *"host": )".*"`), `$1"USER"$2"HOST"`},
	{regexp.MustCompile(`("commit_interval_seconds": )\d{1,2}\.\d+`), "${1}0"}, // how fast the scene was set up
	{regexp.MustCompile(`committed \S+ ago`), "committed SOME TIME ago"},
	{regexp.MustCompile(`version=".*"`), `version="VERSION"`},
	{regexp.MustCompile(fmt.Sprintf(`(?m)^((?:%s)(?:\{.*\})?) \S+$`,
		"tidemark_sample_duration_seconds|kafka_consumergroup_poll_time_ms|tidemark_group_(?:offsets_expire|last_commit)_timestamp_seconds|tidemark_group_commit_interval_seconds")), "$1 VARIES"},
}
