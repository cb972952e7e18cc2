package change

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/monitor/web/webtest"
	"example.com/tidemark/test/harness"
)

// TestTheReadmesExamples runs them in a shell against the demo, in order.
func TestTheReadmesExamples(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, examples, _ := strings.Cut(string(page), "## What it does")
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(examples, -1) {
		script.WriteString(block[1])
	}
	addr, dashboard := harness.FreeAddr(t), harness.FreeAddr(t)
	demo := harness.Tidemark(t, "up", "--demo", "--listen", addr, "--http", dashboard).Start(t)
	demo.AwaitOutput(t, "http://")
	b := changetest.New(t, addr)
	var first commits
	harness.Eventually(t, "the demo's group", func() error {
		if first = b.State("audit-archive"); len(first) == 0 {
			return errors.New("it has no commits")
		}
		return nil
	})
	// The skip would wait up to a minute for this consumer to stop by itself.
	site := webtest.At(t, "http://"+dashboard)
	site.Await("/api/v1/group?name=invoicing", http.StatusOK, `"committed":690`)
	site.Want(site.Do("POST", "/demo?name=invoicing", "on=false"), http.StatusOK)
	// The examples' clock counts whole seconds.
	for second := time.Now().Unix(); time.Now().Unix() == second; {
		time.Sleep(10 * time.Millisecond)
	}
	output := harness.Program("bash", "-ec", strings.ReplaceAll(script.String(), "localhost:9092", addr)).WithEnv(
		fmt.Sprintf("PATH=%s:%s", filepath.Dir(harness.Binary(t)), os.Getenv("PATH")), "TIDEMARK_BOOTSTRAP_SERVER="+addr, "TIDEMARK_STATE_DIR="+b.StateDir).Output(t)
	saysText(t, output, "audit-archive jump", "To take it back: tidemark group reset audit-archive", "Done: change 2", "undo change 3",
		"skip past offset 690", "Passed by invoicing", "copy 1 record")
	b.Expect("audit-archive", first)
}
