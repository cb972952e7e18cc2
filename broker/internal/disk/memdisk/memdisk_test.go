package memdisk

import (
	"bytes"
	"errors"
	"testing"

	"example.com/tidemark/broker/internal/disk"
)

// The power-loss tests are only as good as this: synced data always survives, and the rest can go in every way.
func TestPowerLossKeepsWhatWasSyncedAndMayLoseTheRest(t *testing.T) {
	d := New()
	synced, unsynced := bytes.Repeat([]byte("s"), 100), bytes.Repeat([]byte("u"), 300)
	if err := errors.Join(disk.Replace(d, "log", synced), disk.WriteFile(d, "unnamed", synced)); err != nil {
		t.Fatal(err)
	}
	f, _ := d.Open("log")
	if _, err := f.WriteAt(unsynced, 100); err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for seed := range uint64(200) {
		after := d.AfterKill().AfterPowerLoss(seed)
		data, err := disk.ReadFile(after, "log")
		tail, intact := bytes.CutPrefix(data, synced)
		if err != nil || !intact {
			t.Fatalf("seed %d: read %q, %v", seed, data, err)
		}
		_, err = after.Open("unnamed")
		for outcome, happened := range map[string]bool{
			"nothing kept": len(tail) == 0, "all kept": bytes.Equal(tail, unsynced), "cut short": len(tail) > 0 && len(tail) < 300,
			"a hole": bytes.Contains(tail, []byte("\x00u")), "name lost": err != nil, "name kept": err == nil,
		} {
			seen[outcome] = seen[outcome] || happened
		}
	}
	for outcome, happened := range seen {
		if !happened {
			t.Errorf("no seed gave: %s", outcome)
		}
	}
}
