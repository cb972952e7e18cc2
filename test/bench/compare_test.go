package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

var rounds = flag.Int("rounds", 5, "timed runs of each contender")

func TestMain(m *testing.M) { harness.Main(m) }

const (
	MB, GB = 1e6, 1e9
	MiB    = 1 << 20

	throughput measure.Metric = "MB/s"
	cpuPerGB   measure.Metric = "CPU s/GB"
	wallMillis measure.Metric = "wall ms"
	cpuMillis  measure.Metric = "CPU ms"
	peakMemory measure.Metric = "peak MiB"
	bytesRead  measure.Metric = "MB read"

	tidemark = "Tidemark"
)

type figures = []measure.Figure

func figure(metric measure.Metric, value float64) measure.Figure {
	return measure.Figure{Metric: metric, Value: value}
}

func millis(metric measure.Metric, d time.Duration) measure.Figure {
	return figure(metric, d.Seconds()*1000)
}

func mebibytes(metric measure.Metric, bytes int64) measure.Figure {
	return figure(metric, float64(bytes)/MiB)
}

// contender is one way to do a benchmark's work. Its run checks its own result.
type contender struct {
	name string
	// warmUp is how long runs are thrown away. The first always is.
	warmUp time.Duration
	run    func() figures
}

// compare runs the contenders in turn, each round starting with another, and prints their figures.
func compare(b *testing.B, contenders ...contender) *measure.Table {
	b.ReportMetric(0, "ns/op")
	table := &measure.Table{}
	for _, c := range contenders {
		table.Add(c.name)
		started := time.Now()
		for c.run(); time.Since(started) < c.warmUp; {
			c.run()
		}
	}
	for round := range *rounds {
		for i := range contenders {
			c := contenders[(round+i)%len(contenders)]
			table.Add(c.name, c.run()...)
		}
	}
	fmt.Printf("\n%s\n", b.Name())
	check(b, table.Write(os.Stdout))
	return table
}

func atLeast(what string, got, want float64) { fmt.Println(" ", measure.AtLeast(what, got, want)) }
func atMost(what string, got, want float64)  { fmt.Println(" ", measure.AtMost(what, got, want)) }

// spent returns what a running process costs during work.
func spent(t testing.TB, pid int, work func()) measure.Usage {
	check(t, measure.ResetPeak(pid))
	before := usage(t, pid)
	work()
	return since(t, pid, before)
}

func since(t testing.TB, pid int, before measure.Usage) measure.Usage {
	after := usage(t, pid)
	after.CPU, after.Read = after.CPU-before.CPU, after.Read-before.Read
	return after
}

func usage(t testing.TB, pid int) measure.Usage {
	u, err := measure.Of(pid)
	check(t, err)
	return u
}

// timed runs a command to its end, and returns its cost and its standard output.
func timed(t testing.TB, c harness.Command) (measure.Finished, string) {
	file := filepath.Join(t.TempDir(), "output")
	defer os.Remove(file)
	c.Path, c.Args = harness.GoProgram(t, "./cmd/stopwatch").Path, append([]string{file, c.Path}, c.Args...)
	var cost measure.Finished
	check(t, json.Unmarshal([]byte(c.Output(t)), &cost))
	output, err := os.ReadFile(file)
	check(t, err)
	return cost, string(output)
}

func costOf(cost measure.Finished) figures {
	return figures{millis(wallMillis, cost.Wall), millis(cpuMillis, cost.CPU), mebibytes(peakMemory, cost.Peak)}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
