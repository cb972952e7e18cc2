package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

var baseline = flag.String("baseline", "", "an earlier tidemark binary, to run status beside this one")

// The bursty estate has 10,000 rows, and 1 GB in batches of 64 KB.
const (
	burstyTopics, burstyPartitions, burstyReaders = 25, 20, 20
	burstyBatches, batchRecords, recordBytes      = 32, 64, 1000

	closeGroups measure.Metric = "% groups in 2% or 1 s"
	closeRows   measure.Metric = "% rows in 10%"
)

// bursty is an estate that is too large to read, written in bursts over a day, with no two groups alike.
type bursty struct {
	*estate
	// oldest holds the timestamp of each group's oldest unread record, by partition.
	oldest map[string][]time.Time
}

func newBursty(b *testing.B) *bursty {
	e := &bursty{estate: startEstate(b), oldest: map[string][]time.Time{}}
	random, now := rand.New(rand.NewPCG(1, 1)), time.Now()
	for t := range burstyTopics {
		check(b, load.Retry(func() error { return load.CreateTopic(e.link, estateTopic(t), burstyPartitions, nil) }))
		times := make([][]time.Time, burstyPartitions)
		for p := range times {
			times[p] = burstTimes(random, now)
			for batch := range slices.Chunk(times[p], batchRecords) {
				check(b, load.AppendTo(e.link, estateTopic(t), int32(p), load.NewBatchAt(batch, recordBytes, 0)))
			}
		}
		for range burstyReaders {
			e.addGroup(b, random, estateTopic(t), times)
		}
	}
	e.awaitIdle(b)
	return e
}

// burstTimes stamps one partition's records: 3 to 12 bursts in the last day, each of 1 second to 20 minutes.
func burstTimes(random *rand.Rand, now time.Time) []time.Time {
	type burst struct {
		start  time.Time
		length float64
	}
	bursts := make([]burst, 3+random.IntN(10))
	for i := range bursts {
		length := float64(time.Second) * math.Pow(1200, random.Float64())
		bursts[i] = burst{now.Add(-time.Duration(length + random.Float64()*float64(24*time.Hour))), length}
	}
	var times []time.Time
	for range burstyBatches {
		in := bursts[random.IntN(len(bursts))]
		for range batchRecords {
			times = append(times, in.start.Add(time.Duration(random.Float64()*in.length)).Truncate(time.Millisecond))
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// addGroup leaves up to some share of each partition unread, which differs from group to group.
func (e *bursty) addGroup(b *testing.B, random *rand.Rand, topic string, times [][]time.Time) {
	g := &load.Group{Name: fmt.Sprint("group-", len(e.groups)), Topics: []string{topic}, Partitions: burstyPartitions}
	most, offsets := 20+random.IntN(len(times[0])-20), make([]int64, len(times))
	for p := range offsets {
		offsets[p] = int64(len(times[p]) - 1 - random.IntN(most))
		e.oldest[g.Name] = append(e.oldest[g.Name], times[p][offsets[p]])
	}
	check(b, load.Retry(func() error { return g.FindCoordinator(e.link) }))
	check(b, load.Retry(func() error { return g.CommitEach(e.link, func(p int) int64 { return offsets[p] }) }))
	e.groups = append(e.groups, g)
}

// audit holds every figure against the truth. A bound that does not hold fails the benchmark.
func (e *bursty) audit(b *testing.B, groups []lag.Group, readAt time.Time) figures {
	var goodGroups, goodRows, rows, exact, bounded float64
	for _, g := range groups {
		var longest time.Duration
		for _, r := range g.Rows {
			age := readAt.Sub(e.oldest[g.Name][r.Partition])
			checkBounds(b, fmt.Sprint(g.Name, " on partition ", r.Partition), age, r.TimeLagMin, r.TimeLagMax)
			longest, rows = max(longest, age), rows+1
			goodRows += count(near(r.TimeLag, age, age/10))
			exact, bounded = exact+count(r.TimeLagExact), bounded+count(r.TimeLagMin != nil)
		}
		checkBounds(b, g.Name, longest, g.TimeLagMin, g.TimeLagMax)
		goodGroups += count(near(g.TimeLag, longest, max(longest/50, time.Second)))
	}
	if len(groups) != len(e.groups) || int(rows) != len(groups)*burstyPartitions {
		b.Fatalf("got %d groups with %.0f rows", len(groups), rows)
	}
	return figures{
		figure(closeGroups, 100*goodGroups/float64(len(groups))), figure(closeRows, 100*goodRows/rows),
		figure("% rows exact", 100*exact/rows), figure("% with a lower bound", 100*bounded/rows),
	}
}

func near(got *lag.Seconds, want, within time.Duration) bool {
	return got != nil && (got.Duration()-want).Abs() <= within
}

func count(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func checkBounds(t testing.TB, what string, age time.Duration, least, most *lag.Seconds) {
	const rounding = 2 * time.Millisecond
	if least != nil && least.Duration() > age+rounding || most != nil && most.Duration() < age-rounding {
		bounds, _ := json.Marshal([]*lag.Seconds{least, most})
		t.Fatalf("%s has a time lag of %v, outside %s", what, age, bounds)
	}
}

// readingTime works out when a report was read, from a row that is exact.
func readingTime(t testing.TB, report lag.Report, oldest func(lag.Group, lag.Row) time.Time) time.Time {
	for _, g := range report.Groups {
		for _, r := range g.Rows {
			if r.TimeLagExact && *r.TimeLag > 0 {
				return oldest(g, r).Add(r.TimeLag.Duration())
			}
		}
	}
	t.Fatal("no row is exact")
	return time.Time{}
}

// BenchmarkBurstyEstate measures how true time lag is where the records are too many to read.
func BenchmarkBurstyEstate(b *testing.B) {
	e := newBursty(b)
	b.Run("status", e.compareStatus)
	b.Run("monitor", e.followMonitor)
}

func (e *bursty) compareStatus(b *testing.B) {
	const far, earlier = "10 ms each way", "baseline"
	status := func(name, binary string, delay time.Duration) contender {
		return contender{name: name, warmUp: jvmWarmUp / 4, run: func() figures {
			e.far.SetDelay(delay)
			command := harness.Tidemark(b, "status", "--window", "0", "-o", "json", "-b", e.far.Addr().String())
			command.Path = binary
			broker := usage(b, e.process.PID())
			cost, output := timed(b, command)
			broker = since(b, e.process.PID(), broker)
			var report lag.Report
			check(b, json.Unmarshal([]byte(output), &report))
			readAt := readingTime(b, report, func(g lag.Group, r lag.Row) time.Time { return e.oldest[g.Name][r.Partition] })
			return slices.Concat(costOf(cost), figures{figure(bytesRead, float64(cost.Read)/MB), millis("broker CPU ms", broker.CPU)}, e.audit(b, report.Groups, readAt))
		}}
	}
	contenders := []contender{status(tidemark, harness.Binary(b), 0), status(far, harness.Binary(b), 10*time.Millisecond)}
	if *baseline != "" {
		contenders = append(contenders, status(earlier, *baseline, 0))
	}
	table := compare(b, contenders...)
	atLeast(string(closeGroups), table.Median(tidemark, closeGroups), 99)
	atLeast(string(closeRows), table.Median(tidemark, closeRows), 95)
	atMost("MiB read", table.Max(tidemark, bytesRead)*MB/MiB, 64)
	atMost("seconds more with the delay", (table.Median(far, wallMillis)-table.Median(tidemark, wallMillis))/1000, 2)
	if *baseline != "" {
		atMost("time to the baseline's", table.Ratio(wallMillis, tidemark, earlier), 3)
	}
}

// followMonitor audits one sample after another, from the third.
func (e *bursty) followMonitor(b *testing.B) {
	m := startMonitor(b, e.estate, 5*time.Second)
	m.awaitSample(b)
	table := compare(b, contender{name: tidemark, run: func() figures {
		before := usage(b, m.PID())
		m.awaitSample(b)
		cost := since(b, m.PID(), before)
		var report lag.Report
		check(b, get(m.url+"/api/v1/groups", &m.page))
		check(b, json.Unmarshal(m.page.Bytes(), &report))
		check(b, get(m.url+"/metrics", &m.page))
		cycle := readMetrics(b, m.page.String()).cycle
		readAt := readingTime(b, report, func(g lag.Group, r lag.Row) time.Time { return e.oldest[g.Name][r.Partition] })
		return slices.Concat(costOf(measure.Finished{Wall: cycle, Usage: cost}), figures{figure(bytesRead, float64(cost.Read)/MB)}, e.audit(b, report.Groups, readAt))
	}})
	atLeast(string(closeGroups), table.Min(tidemark, closeGroups), 99)
	atLeast(string(closeRows), table.Min(tidemark, closeRows), 95)
}
