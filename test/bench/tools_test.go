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

// BenchmarkEstate runs the tools on groups that are at rest, and all the same way behind.
func BenchmarkEstate(b *testing.B) {
	e := newEstate(b, 1)
	e.growTo(b, 1000)
	b.Run("describe/group", func(b *testing.B) { compareDescribe(b, e, "--group=group-0", rowsInGroup, 30) })
	b.Run("describe/all", func(b *testing.B) { compareDescribe(b, e, "--all-groups", e.rows(), 5) })
	b.Run("status", func(b *testing.B) { compareStatus(b, e) })
	var small *measure.Table
	b.Run("monitor/100k", func(b *testing.B) {
		small = compareMonitor(b, e, 3*time.Second)
		atMost("time to kadm.Lag's", small.Ratio(wallMillis, tidemark, kadmLag), 2)
		atMost("MiB", small.Max(tidemark, peakMemory), 128)
	})
	b.Run("monitor/1M", func(b *testing.B) {
		e.growTo(b, 10_000)
		large := compareMonitor(b, e, 10*time.Second)
		if small != nil {
			atMost("time to that on 100,000 rows", large.Median(tidemark, wallMillis)/small.Median(tidemark, wallMillis), 12)
			atMost("memory to that on 100,000 rows", large.Max(tidemark, peakMemory)/small.Max(tidemark, peakMemory), 12)
		}
	})
}

// BenchmarkMovingEstate has live members, and no two groups at the same offset of a partition.
func BenchmarkMovingEstate(b *testing.B) {
	e := newEstate(b, 20)
	// A topic's twenty readers are groups n and n+1 of each hundred.
	e.lag = func(group int) int64 { return int64(1 + 23*(group/estateTopics*2+group%2)) }
	e.growTo(b, 1000)
	e.setMoving(b)
	b.Run("status", func(b *testing.B) { compareStatus(b, e) })
	b.Run("monitor", func(b *testing.B) { compareMonitor(b, e, 10*time.Second) })
}

func compareDescribe(b *testing.B, e *estate, scope string, rows int, target float64) {
	describe := func(name string, tool harness.Command) contender {
		return contender{name: name, run: func() figures {
			cost, output := timed(b, tool.WithArgs("--bootstrap-server", e.addr, "--describe", scope))
			right := 0
			for line := range strings.Lines(output) {
				if cells := strings.Fields(line); len(cells) > 5 && strings.Join(cells[3:6], " ") == fmt.Sprint(e.end-e.lag(0), e.end, e.lag(0)) {
					right++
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
	command := harness.Tidemark(b, "status", "--window", "0", "-b", e.far.Addr().String())
	status := func(name string, delay time.Duration) contender {
		return contender{name: name, warmUp: jvmWarmUp / 4, run: func() figures {
			e.far.SetDelay(delay)
			cost, output := timed(b, command)
			e.checkLags(b, unreadByGroup(b, output))
			return append(costOf(cost), figure(bytesRead, float64(cost.Read)/MB))
		}}
	}
	table := compare(b, status(near, 0), status(far, 10*time.Millisecond))
	atMost("seconds more with the delay", (table.Median(far, wallMillis)-table.Median(near, wallMillis))/1000, 1)
	auditStatus(b, e, command)
}

// auditStatus holds every row against the truth, and prints how much of it was exact.
func auditStatus(b *testing.B, e *estate, status harness.Command) {
	var report lag.Report
	started := time.Now()
	cost, output := timed(b, status.WithArgs("-o", "json"))
	check(b, json.Unmarshal([]byte(output), &report))
	var rows, counted, dated int
	for _, g := range report.Groups {
		for _, r := range g.Rows {
			age := started.Sub(e.timeOf(*r.Committed))
			if *r.Lag != *r.HighWatermark-*r.Committed || *r.Unread != *r.Lag || r.TimeLagExact && (r.TimeLag.Duration()-age).Abs() > cost.Wall {
				b.Fatalf("%s on %s:%d has lag %d, %d unread, and time lag %v for %v", g.Name, r.Topic, r.Partition, *r.Lag, *r.Unread, r.TimeLag.Duration(), age)
			}
			if rows++; r.UnreadExact {
				counted++
			}
			if r.TimeLagExact {
				dated++
			}
		}
	}
	if rows != e.rows() || e.slack == 0 && min(counted, dated) < rows {
		b.Errorf("want %d rows, and all exact if the estate is at rest", e.rows())
	}
	fmt.Printf("  of %d rows, %d have an exact count and %d an exact time lag\n", rows, counted, dated)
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
