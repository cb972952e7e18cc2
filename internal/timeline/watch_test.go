package timeline

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/cluster"
)

// watchScript plays samples of one partition, and returns all that was found. A sample is
// "commit start end" and some of these words:
//
//	+5m       the time since the sample before, if not 10 s
//	member    it has one, which owns the partition
//	epoch     the commit has a leader epoch
//	stalled   the sample before was judged stopped or stuck
//	self      it is known to commit with no members
//	added     the partition is new
//	emptied=N its last member left at second N
func watchScript(t *testing.T, reset, script string) string {
	var (
		w     Watch
		was   *Stand
		in    = Interval{Until: time.Unix(1e9, 0), Reset: reset}
		found []string
	)
	for line := range strings.SplitSeq(script, ",") {
		step, pause := Step{Partition: cluster.Partition{Topic: "orders"}}, 10*time.Second
		if _, err := fmt.Sscan(line, &step.Is.Commit, &step.Is.Start, &step.Is.End); err != nil {
			t.Fatal(err)
		}
		has := func(word string) bool { return strings.Contains(line, word) }
		in.EmptiedAt = time.Time{}
		for word := range strings.FieldsSeq(line) {
			if after, ok := strings.CutPrefix(word, "+"); ok {
				pause, _ = time.ParseDuration(after)
			} else if second, ok := strings.CutPrefix(word, "emptied="); ok {
				in.EmptiedAt, in.Joined = time.Unix(int64(second[0]), 0), true
			}
		}
		if step.Was = (Stand{-1, step.Is.Start, step.Is.End}); was != nil {
			step.Was = *was
		}
		step.Owned, step.Epoch, step.Added = has("member"), has("epoch"), has("added")
		in.Until, in.Steps, in.HadUnread = in.Until.Add(pause), []Step{step}, step.Was.End > step.Was.Commit
		in.WasAttended, in.Attended, in.Joined = in.Attended, step.Owned, in.Joined || step.Owned
		in.Stalled, in.SelfAssigned, was = has("stalled"), has("self"), &step.Is
		found = append(found, describeFindings(w.Observe(&in))...)

		stored, err := json.Marshal(w) // as if the monitor restarted after every sample
		if w = (Watch{}); err != nil || json.Unmarshal(stored, &w) != nil {
			t.Fatal(err, string(stored))
		}
	}
	return strings.Join(found, ", ")
}

func describeFindings(f Findings) (found []string) {
	add := func(kind string, ranges []Range) {
		for _, r := range ranges {
			found = append(found, fmt.Sprintf("%s %d-%d", kind, r.From, r.To))
		}
	}
	if f.Settled == Tool {
		found = append(found, "it was a tool")
	}
	add("lost", f.Lost)
	add("maybe_lost", f.MaybeLost)
	add(map[bool]string{true: "skipped", false: "maybe_skipped"}[f.SkipCertain], f.Skipped)
	add(map[bool]string{true: "jump", false: "unclear"}[f.Mover == Tool], f.Jumped)
	return found
}

func TestWatch(t *testing.T) {
	const slow = "40 0 1300 member, 90 0 1300 member, 140 0 1300 member, "
	for _, c := range []struct{ name, reset, script, want string }{
		{"overtaken, and reads on from the log start", "", slow + "1020 1000 1300 member", "maybe_lost 140-1000"},
		{"overtaken, and goes to the end", "", slow + "1300 1000 1300 member", "maybe_lost 140-1000, maybe_skipped 1000-1300"},
		{"overtaken, and known to take earliest", "earliest", slow + "1300 1000 1300 member", "maybe_lost 140-1000"},
		{"latest would have gone to the end", "latest", slow + "1020 1000 5000 member", ""},
		{"none would have failed", "none", slow + "1020 1000 1300 member", ""},
		{"overtaken at its second move", "", "90 0 1300 member, 140 0 1300 member, 1020 1000 1300 member", "maybe_lost 140-1000"},
		{"seen below the log start", "", slow + "145 1000 1300 member, 1020 1000 1300 member", "lost 145-1000"},
		{"stuck, and then overtaken", "", slow + "140 0 1300 member +1h, 1020 1000 1300 member stalled", "maybe_lost 140-1000"},
		{"reads at its pace while the monitor is down", "", slow + "1200 1000 1300 member +4m", ""},
		{"speeds up, with the log left alone", "", slow + "1300 0 1300 member", ""},
		{"purges behind its commit, and speeds up", "", "40 0 1300 member, 90 90 1300 member, 140 140 1300 member, 1000 1000 1300 member", ""},
		{"keeps up with a short log through a burst", "", "10 0 10 member, 20 0 20 member, 25 0 1000 member, 1000 1000 1000 member", ""},
		{"its pace is not known yet", "", "140 0 1300 member, 1020 1000 1300 member", ""},

		{"restarted below the log start", "", "100 200 1000, 100 200 1000 member, 1005 200 1005 member", "lost 100-200, maybe_skipped 200-1000"},
		{"restarted with latest", "latest", "100 200 1000, 1005 200 1005 member", "lost 100-200, skipped 200-1005"},
		{"restarted with earliest", "earliest", "100 200 1000, 1000 200 1000 member", "lost 100-200"},
		{"restarted, and seen to read", "", "100 200 1000, 300 200 1000 member, 1000 200 1000 member", "lost 100-200"},
		{"a new partition had records", "", "-1 0 100 added, -1 0 100 member, 105 0 105 member", "maybe_skipped 0-100"},
		{"a new partition was owned while empty", "latest", "-1 0 0 added member, -1 0 100 member, 100 0 100 member", ""},
		{"a new partition of a consumer that assigns its own", "", "-1 0 100 added, 100 0 100 self", ""},
		{"a new group begins at the end", "latest", "-1 0 100 member, 105 0 105 member", ""},

		{"reset after its members left", "", "393 0 1000 member epoch, 393 0 1100 epoch, 1200 0 1200", "jump 393-1200"},
		{"stopped and reset within an interval", "", "40 0 1300 member epoch, 90 0 1300 member epoch, 1300 0 1300", "jump 90-1300"},
		{"reset by a tool that writes an epoch", "", "393 0 1000 epoch emptied=1, 900 0 1000 epoch emptied=1", "jump 393-900"},
		{"the same, known a little later", "", "393 0 1000 epoch emptied=1, 900 0 1000 epoch, 900 0 1000 epoch emptied=1", "unclear 393-900, it was a tool"},
		{"never had a member, and is reset to the end", "", "393 0 1000, 1000 0 1000", "jump 393-1000"},
		{"the same while records arrive", "", "393 0 900, 1000 0 1000, 1000 0 1100, 1000 0 1200, 1000 0 1300 +12m", "unclear 393-1000, it was a tool"},
		{"a member came and went", "", "100 0 1000 emptied=1, 120 0 1000 emptied=2", ""},
		{"the same, known a little later", "", "100 0 1000 emptied=1, 120 0 1000, 120 0 1000 emptied=2, 120 0 1000 emptied=2 +1h", "unclear 100-120"},
		{"its first member came and went", "", "100 0 1000, 1000 0 1000 emptied=1", ""},
		{
			"Flink's first commits", "",
			"100 0 100, 100 0 200 +4m, 200 0 200 stalled +1m, 200 0 300, 200 0 300 +4m, 300 0 300 stalled +1m, 300 0 400, 400 0 400 self +5m, 400 0 500, 400 0 500 +1h",
			"unclear 100-200, unclear 200-300",
		},
		{"a job that never joins is stopped, and reset", "", "100 0 100 epoch, 200 0 200 epoch self, 200 0 900 epoch +20m, 900 0 900 self stalled", "jump 200-900"},
		{"or is started again", "", "100 0 100 epoch, 200 0 200 epoch self, 200 0 900 epoch +20m, 900 0 900 epoch self stalled", ""},
		{"Flink on a topic that goes quiet", "", "100 0 100, 200 0 200 +5m, 200 0 200 +3h, 200 0 300, 200 0 300 +4m, 300 0 300 +1m", "unclear 100-200, unclear 200-300"},
		{"Flink's first commit on a short log", "", "100 50 100, 100 90 200 +4m, 300 150 300 stalled +1m", "unclear 150-300"},
	} {
		if got := watchScript(t, c.reset, c.script); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}
