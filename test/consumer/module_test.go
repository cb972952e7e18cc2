package consumer_test

import (
	"os"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

// The module's path is outside example.com/tidemark, so nothing internal is in
// its reach.
func TestAnotherModuleCanUseThePublicPackages(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/shop")))
	goCommand := func(args ...string) string {
		return harness.Program("go", args...).In(dir).WithEnv("GOWORK=off").Output(t)
	}
	sums, err := os.ReadFile(harness.Root(t) + "/go.sum")
	check(t, err)
	check(t, os.WriteFile(dir+"/go.sum", sums, 0o600)) // spares the checksum database
	goCommand("mod", "init", "example.org/shop")
	goCommand("mod", "edit", "-require=example.com/tidemark@v0.0.0", "-replace=example.com/tidemark="+harness.Root(t))
	if output := goCommand("test", "-mod=mod", "-v", "."); !strings.Contains(output, "--- PASS: TestAnOrderIsBilledAndCommitted") {
		t.Error(output)
	}
}
