package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func (e *estate) configure(yaml string) string {
	path := filepath.Join(e.TempDir(), "tidemark.yaml")
	e.check(os.WriteFile(path, []byte(yaml), 0o600))
	return "--config=" + path
}

func TestPoliciesDecideTheCheckAndDescribeShowsThem(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 10, 20*time.Hour)
	for _, group := range []string{"nightly-sums", "scratch", "console-consumer-1"} {
		e.commit(group, 0)
	}
	const entries = "groups:\n- {match: nightly-*, max_time_lag: 26h}\n- {match: scratch, ignore: true}\n"
	config := e.configure(entries)
	e.Expect(t, 3, "status", "--check", "--window=0")
	e.expectText(e.OK(t, "status", "--check", "--window=0", "--max-time-lag=1s", config).Stdout, "Ignored: console-consumer-1, scratch.", "3 groups, 2 ignored, none in trouble.")
	e.expectText(e.OK(t, "group", "describe", "nightly-sums", "scratch", config).Stdout,
		"Line 2 of tidemark.yaml, for nightly-*, sets max_time_lag: 26h.", "scratch: stopped", "It is ignored.")

	config = e.configure(entries + "- {match: checkout, required: true}\n")
	e.expectText(e.Expect(t, 3, "status", "--check", config).Stdout, "checkout: missing", "It is required, and does not exist.")
	e.expectText(e.OK(t, "group", "describe", "--all-groups", config).Stdout, "checkout: missing")
	e.OK(t, "status", "--check", "--exclude-groups=check*", config)
	e.OK(t, "status", "--check", "nightly-sums", config)
	e.expectText(e.Expect(t, 1, "status", e.configure(entries+"- {match: x}\n")).Stderr, "line 4", "sets nothing")
}

func TestStatusFoldsLikeTroublesAndStillNamesEveryGroup(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 10, time.Hour)
	for n := range 40 {
		e.commit(fmt.Sprintf("old-%02d", n), 0)
		e.commit(fmt.Sprintf("fine-%02d", n), 10)
	}
	folded := e.OK(t, "status", "--window=0").Stdout
	e.expectText(folded, "Likewise 39 more groups", "old-39", "fine-39", "80 groups, 40 not ok.")
	if strings.Count(folded, "Start its consumers") != 1 || strings.Count(folded, "\n") > 40 {
		t.Errorf("got\n%s", folded)
	}
	if all := e.OK(t, "status", "--window=0", "--all", "--include-groups=old-*").Stdout; strings.Count(all, "Start its consumers") != 40 || strings.Contains(all, "fine") {
		t.Errorf("with --all, got\n%s", all)
	}
	e.expectText(e.Runner.Run(t, "status", "odl-39").Stderr, `did you mean "old-39"?`)
}
