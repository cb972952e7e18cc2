package journal

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/text"
)

const fixtureCluster = "q1Sh-9_ISia_zwGINzRvyQ"

func topicFixture(t *testing.T) []string {
	data, err := os.ReadFile("testdata/topic-v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

// ledgerOf dates the records a second apart.
func ledgerOf(t *testing.T, values ...string) *ledger {
	l := newLedger(fixtureCluster, [16]byte{}, 0)
	for i, value := range values {
		if err := l.add(&kgo.Record{Offset: int64(i), Timestamp: time.Unix(int64(i), 0), Value: []byte(value)}); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func TestTopicVersion1Opens(t *testing.T) {
	const topicID = "Vx3kQ0n2TQ6m1Zr8b5cJ7A"
	want := History{Entries: []Entry{{
		ID: 773000001, Batch: 773000001, Token: strings.Repeat("A", 26), Time: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
		User: "ops", Host: "bastion", Reason: "INC-7", ClusterID: fixtureCluster, Group: "billing",
		Action: "reset", Summary: "to the earliest offset", GroupExisted: true, Status: Partial, Unanswered: true,
		Partitions: []Partition{
			{"orders", topicID, 0, &Commit{120, 3, "\xff\x00"}, &Commit{0, -1, ""}, Done},
			{"orders", topicID, 1, nil, &Commit{0, -1, ""}, Failed},
		},
	}}}
	if diff := cmp.Diff(want, ledgerOf(t, topicFixture(t)...).history()); diff != "" {
		t.Error(diff)
	}
}

// withdrawn makes the fixture's outcome that of a change which wrote nothing.
var withdrawn = strings.NewReplacer(`"partial"`, `"failed"`, `"df"`, `"ff"`)

// anotherChange is the fixture's change, in one record and with the replacements.
func anotherChange(t *testing.T, replacements ...string) string {
	return strings.NewReplacer(append(replacements, `"token":"A`, `"token":"B`, `"part":1,`, "")...).Replace(topicFixture(t)[1])
}

func TestABadRecordIsReportedAndChangesNothing(t *testing.T) {
	good := topicFixture(t)
	want := ledgerOf(t, good...).history().Entries
	for cause, value := range map[string]string{
		"not a journal record":   "\x1b[2J",
		"no version":             "null",
		"the limit is":           strings.Repeat(" ", maxRecord+1),
		"use a newer Tidemark":   anotherChange(t, `"version":1`, `"version":2`),
		"another cluster":        anotherChange(t, fixtureCluster, `x\n`),
		"Kafka cannot have":      anotherChange(t, `"offset":0`, `"offset":-5`),
		"too long":               anotherChange(t, "ops", strings.Repeat("x", maxName+1)),
		"no valid action":        anotherChange(t, `"reset"`, `"\u001b"`),
		"no earlier change to":   anotherChange(t, `"reset"`, `"undo","undoes":1`),
		"out of order":           anotherChange(t, `"part":1`, `"part":2`),
		"would alter":            strings.Replace(good[1], "ops", "forger", 1),
		"already has an outcome": withdrawn.Replace(good[2]),
		"failed, contradicts":    strings.Replace(good[2], "partial", "failed", 1),
		"done, contradicts":      strings.Replace(good[2], "partial", "done", 1),
		"outcome of no earlier":  strings.Replace(good[2], "AAA", "BBB", 1),
	} {
		h := ledgerOf(t, good[0], good[1], good[2], value, good[1]).history()
		if len(h.PassedOver) != 1 || !strings.Contains(h.PassedOver[0].Error(), cause) || !text.Printable(h.PassedOver[0].Error()) || !cmp.Equal(h.Entries, want) {
			t.Errorf("%s: passed over %v, and kept %+v", cause, h.PassedOver, h.Entries)
		}
	}
}

func TestRivals(t *testing.T) {
	first, second := topicFixture(t), anotherChange(t)
	for name, c := range map[string]struct {
		values []string
		since  int64
		want   int
	}{
		"still under way":       {[]string{first[0], first[1], second}, 2, 1},
		"killed long ago":       {[]string{first[0], strings.Replace(first[1], "30000", "500", 1), second}, 2, 0},
		"over before the check": {[]string{first[0], first[1], first[2], second}, 3, 0},
		"over since the check":  {[]string{first[0], first[1], first[2], second}, 2, 1},
		"withdrawn":             {[]string{first[0], first[1], withdrawn.Replace(first[2]), second}, 0, 0},
		"on another group":      {[]string{first[0], first[1], anotherChange(t, "billing", "audit")}, 0, 0},
	} {
		l := ledgerOf(t, c.values...)
		if got := l.rivals(l.entries[1], c.since); len(got) != c.want || len(l.rivals(l.entries[0], 0)) != 0 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
