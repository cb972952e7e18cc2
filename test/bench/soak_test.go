package bench

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

var soakLength = flag.Duration("soak", 20*time.Minute, "the length of BenchmarkSoak")

const (
	soakTopic      = "orders"
	soakPartitions = 12
	// levelWithin is how far the last quarter's highest reading may exceed the second's.
	levelWithin = 1.15
)

// BenchmarkSoak keeps "up" busy, and fails if anything that it holds is still growing at the end.
func BenchmarkSoak(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	s, web, profiler := newServer(b, tidemark), harness.FreeAddr(b), harness.FreeAddr(b)
	s.command = harness.Tidemark(b, "up", "--listen", s.addr, "--http", web, "--data-dir", s.dir, "--interval", "2s",
		"--topic", fmt.Sprint(soakTopic, ":", soakPartitions),
		"--set", "log.segment.bytes=4194304", "--set", "log.retention.bytes=16777216", "--set", "log.retention.check.interval.ms=10000",
	).WithEnv("PPROF_ADDR=" + profiler)
	s.command.Path = harness.GoProgram(b, "./cmd/observed").Path
	s.start(b).process.AwaitOutput(b, "http://"+web)
	harness.Eventually(b, "the monitor's first sample", func() error { return get("http://"+web+"/readyz", new(bytes.Buffer)) })
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(s.addr))
	check(b, err)
	defer admin.Close()

	ctx, stop := context.WithTimeout(b.Context(), *soakLength)
	defer stop()
	work := startSoakWork(ctx, b, s, "http://"+web)
	var readings []figures
	for ticks := time.Tick(*soakLength / 400); work.ctx.Err() == nil; <-ticks {
		readings = append(readings, readGauges(b, s, admin, profiler))
	}
	work.finish(b)
	if result := s.process.Stop(b); result.ExitCode != 0 || strings.Contains(result.Stderr, "ERROR") {
		b.Errorf("up ended with %s", result)
	}
	requireLevel(b, readings)
}

func readGauges(t testing.TB, s *server, admin *kadm.Client, profiler string) figures {
	files, err := measure.OpenFiles(s.process.PID())
	check(t, err)
	var profile bytes.Buffer
	check(t, get("http://"+profiler+"/debug/pprof/goroutine?debug=1", &profile))
	var goroutines float64
	_, err = fmt.Fscanf(&profile, "goroutine profile: total %g", &goroutines)
	check(t, err)
	dirs, err := admin.DescribeAllLogDirs(t.Context(), nil)
	check(t, err)
	var offsetsBytes int64
	dirs.Each(func(dir kadm.DescribedLogDir) {
		for _, p := range dir.Topics["__consumer_offsets"] {
			offsetsBytes += p.Size
		}
	})
	return figures{
		mebibytes("resident MiB", usage(t, s.process.PID()).Resident), figure("goroutines", goroutines),
		figure("open files", float64(files)), mebibytes("__consumer_offsets MiB", offsetsBytes),
	}
}

func requireLevel(b *testing.B, readings []figures) {
	quarters := []string{"first quarter", "second", "third", "last"}
	var table measure.Table
	for i, reading := range readings {
		table.Add(quarters[i*len(quarters)/len(readings)], reading...)
	}
	check(b, table.Write(os.Stdout))
	for _, f := range readings[0] {
		early, late := table.Max("second", f.Metric), table.Max("last", f.Metric)
		if early == 0 || late > levelWithin*early {
			b.Errorf("%s went from %g to %g", f.Metric, early, late)
		}
	}
}
