package bench

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

const javaTool = "kafka-consumer-groups.sh"

// BenchmarkEstate runs the tools where no two groups stand at the same offset of a partition.
// After the drop-in's turn, every group has a member and moves.
func BenchmarkEstate(b *testing.B) {
	e := newEstate(b)
	e.growTo(b, 1000)
	b.Run("describe/group", func(b *testing.B) { compareDescribe(b, e, "--group=group-0", rowsInGroup, 50) })
	b.Run("describe/all", func(b *testing.B) { compareDescribe(b, e, "--all-groups", e.rows(), 5) })
	e.move(b, beat)
	b.Run("status", func(b *testing.B) { compareStatus(b, e) })
	var small *measure.Table
	b.Run("monitor/100k", func(b *testing.B) {
		small = compareMonitor(b, e, 10*time.Second)
		atLeast(string(timelyRows), small.Min(tidemark, timelyRows), 99)
		atMost("time to kadm.Lag's", small.Ratio(wallMillis, tidemark, kadmLag), 2)
		atMost("MiB", small.Max(tidemark, peakMemory), 128)
		atMost("MB read", small.Max(tidemark, bytesRead), 8)
	})
	b.Run("recording", func(b *testing.B) { measureRecording(b, e) })
	b.Run("monitor/1M", func(run *testing.B) {
		e.rest()
		e.growTo(run, 10_000)
		e.move(b, 3*beat) // a million commits take Kafka several seconds
		large := compareMonitor(run, e, 15*time.Second)
		atLeast(string(timelyRows), large.Min(tidemark, timelyRows), 99)
		if small != nil {
			atMost("time to that on 100,000 rows", large.Median(tidemark, wallMillis)/small.Median(tidemark, wallMillis), 12)
			atMost("memory to that on 100,000 rows", large.Max(tidemark, peakMemory)/small.Max(tidemark, peakMemory), 12)
		}
	})
}

func compareDescribe(b *testing.B, e *estate, scope string, rows int, target float64) {
	describe := func(name string, tool harness.Command) contender {
		return contender{name: name, run: func() figures {
			cost, output := timed(b, tool.WithArgs("--bootstrap-server", e.addr, "--describe", scope))
			right := 0
			for line := range strings.Lines(output) {
				if cells := strings.Fields(line); len(cells) > 5 {
					group, _ := strconv.Atoi(strings.TrimPrefix(cells[0], "group-"))
					right += int(count(strings.Join(cells[3:6], " ") == fmt.Sprint(e.end-e.lag(group), e.end, e.lag(group))))
				}
			}
			if right != rows {
				b.Fatalf("%s printed %d right rows of %d", name, right, rows)
			}
			return costOf(cost)
		}}
	}
	ours := describe(tidemark, harness.Tidemark(b, "consumer-groups"))
	ours.warmUp = jvmWarmUp / 4 // the broker's
	table := compare(b, ours, describe(javaTool, harness.StockKafkaTool(b, "consumer-groups")))
	atLeast("times faster than the Java tool", table.Ratio(wallMillis, javaTool, tidemark), target)
}

func compareStatus(b *testing.B, e *estate) {
	const near, far = "no delay", "10 ms each way"
	command := harness.Tidemark(b, "status", "--all", "--window", "0", "-b", e.far.Addr().String())
	status := func(name string, delay time.Duration) contender {
		return contender{name: name, warmUp: jvmWarmUp / 4, run: func() figures {
			e.far.SetDelay(delay)
			cost, output := timed(b, command)
			e.checkLags(b, unreadByGroup(b, output))
			return append(costOf(cost), figure(bytesRead, float64(cost.Read)/MB))
		}}
	}
	table := compare(b, status(near, 0), status(far, 10*time.Millisecond))
	atMost("seconds more with the delay", (table.Median(far, wallMillis)-table.Median(near, wallMillis))/1000, 2)
	auditStatus(b, e, command)
}

// auditStatus holds every row against the truth, and prints how close it came.
func auditStatus(b *testing.B, e *estate, status harness.Command) {
	var report lag.Report
	_, output := timed(b, status.WithArgs("-o", "json"))
	check(b, json.Unmarshal([]byte(output), &report))
	readAt := readingTime(b, report, func(_ lag.Group, r lag.Row) time.Time { return e.timeOf(*r.Committed) })
	var rows, dated, goodRows, goodGroups float64
	for _, g := range report.Groups {
		var longest time.Duration
		for _, r := range g.Rows {
			age := max(readAt.Sub(e.timeOf(*r.Committed)), 0)
			if *r.Lag != *r.HighWatermark-*r.Committed || *r.Unread != *r.Lag {
				b.Fatalf("%s on %s:%d has lag %d, and %d unread", g.Name, r.Topic, r.Partition, *r.Lag, *r.Unread)
			}
			checkBounds(b, g.Name, age, r.TimeLagMin, r.TimeLagMax)
			longest, rows = max(longest, age), rows+1
			dated, goodRows = dated+count(r.TimeLagExact), goodRows+count(near(r.TimeLag, age, max(age/10, time.Second)))
		}
		goodGroups += count(near(g.TimeLag, longest, max(longest/50, time.Second)))
	}
	if int(rows) != e.rows() {
		b.Errorf("got %.0f rows, want %d", rows, e.rows())
	}
	fmt.Printf("  time lag: %.1f%% of groups within 2%% or 1 s; %.1f%% of rows within 10%% or 1 s, and %.1f%% exact\n",
		100*goodGroups/float64(len(e.groups)), 100*goodRows/rows, 100*dated/rows)
}

// unreadByGroup reads the table of status, in which every group must have a time lag.
func unreadByGroup(t testing.TB, output string) map[string]int64 {
	table, _, _ := strings.Cut(output, "\n\n")
	unread := map[string]int64{}
	for _, line := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		cells := strings.Fields(line)
		if len(cells) != 6 || cells[2] == "-" {
			t.Fatalf("status printed %q", line)
		}
		n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimLeft(cells[3], "<="), ",", ""), 10, 64)
		check(t, err)
		unread[cells[0]] = n
	}
	return unread
}
