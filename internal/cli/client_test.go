package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/internal/cli/clitest"
)

// Each source holds an address that is refused by name, so nothing is dialled.
func TestTheClusterIsChosenByFlagsThenVariablesThenTheFile(t *testing.T) {
	t.Parallel()
	file := func(name string) string {
		path := filepath.Join(t.TempDir(), "client.properties")
		if err := os.WriteFile(path, []byte("bootstrap.servers="+name+":0"), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	env := map[string]string{"TIDEMARK_BOOTSTRAP_SERVER": "variable:0", "TIDEMARK_COMMAND_CONFIG": file("file-of-variable")}
	flags := []string{"-b", "flag:0", "-X", "bootstrap.servers=property:0", "--command-config", file("file-of-flag")}
	for _, want := range []string{"flag", "property", "variable", "file-of-flag", "file-of-variable"} {
		res := clitest.Runner{Env: env}.Expect(t, 1, append([]string{"topic", "list"}, flags...)...)
		if !strings.Contains(res.Stderr, `"`+want+`:0"`) {
			t.Errorf("want %s to be chosen, got %s", want, res)
		}
		if want == "variable" {
			delete(env, "TIDEMARK_BOOTSTRAP_SERVER")
		} else {
			flags = flags[min(2, len(flags)):]
		}
	}
}
