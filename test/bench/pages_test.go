package bench

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/harness"
)

// BenchmarkPages fetches the dashboard's pages for 5,000 groups of 12 partitions on the embedded
// broker, with 100 groups on each topic. A tenth of them are stopped.
func BenchmarkPages(b *testing.B) {
	const groups, topics, partitions, earlier = 5000, 50, 12, "baseline"
	broker := newTidemark(b)
	broker.launch(b)
	link := broker.dial(b)
	for t := range topics {
		check(b, load.CreateTopic(link, estateTopic(t), partitions, nil))
		check(b, load.Append(link, estateTopic(t), partitions, load.NewBatch(step, 100, 0, time.Now().Add(-time.Hour))))
	}
	for i := range groups {
		g := load.Group{Name: fmt.Sprint("group-", i), Topics: []string{estateTopic(i % topics)}, Partitions: partitions}
		check(b, load.Retry(func() error { return g.Commit(link, step-int64(count(i/topics%10 == 0))) }))
	}

	monitors := map[string]*runningMonitor{tidemark: settledMonitor(b, harness.Binary(b), broker.addr)}
	if *baseline != "" {
		monitors[earlier] = settledMonitor(b, *baseline, broker.addr)
	}
	for _, page := range []struct {
		name, path, holds string
		released          bool
	}{
		{"groups", "/", "500 groups need attention", true},
		{"healthy", "/?page=30", "of 5,000", true},
		{"search", "/?q=group-12", "of 111", true},
		{"group", "/group?name=group-0", "stopped", true},
		{"topic", "/topic?name=topic-0", "100 groups", true},
		{"topics", "/topics", "50 topics", false},
		{"activity", "/activity?events=all", "stopped", false},
	} {
		b.Run(page.name, func(b *testing.B) {
			fetch := func(name string) contender {
				return contender{name: name, run: func() figures { return monitors[name].fetchPage(b, page.path, page.holds) }}
			}
			if *baseline == "" || !page.released {
				compare(b, fetch(tidemark))
				return
			}
			atMost("time to the baseline's", compare(b, fetch(tidemark), fetch(earlier)).Ratio(wallMillis, tidemark, earlier), 1)
		})
	}
}

// settledMonitor is frozen after 10 samples, so that the groups have verdicts and a history.
func settledMonitor(b *testing.B, binary, brokers string) *runningMonitor {
	addr := harness.FreeAddr(b)
	m := &runningMonitor{url: "http://" + addr}
	command := harness.Tidemark(b, "monitor", "-b", brokers, "--http", addr, "--data-dir", b.TempDir(), "--interval", "2s", "--window", "2s")
	command.Path = binary
	m.Process = command.Start(b)
	m.AwaitOutput(b, m.url)
	for range 10 {
		m.awaitSample(b)
	}
	m.Signal(b, syscall.SIGSTOP)
	return m
}

// fetchPage takes the median of 50 requests, which leaves out those that a sample slowed.
func (m *runningMonitor) fetchPage(b *testing.B, path, holds string) figures {
	m.Signal(b, syscall.SIGCONT)
	defer m.Signal(b, syscall.SIGSTOP)
	var page bytes.Buffer
	times := make([]time.Duration, 50)
	m.awaitSample(b)
	for i := range times {
		started := time.Now()
		check(b, get(m.url+path, &page))
		if times[i] = time.Since(started); !strings.Contains(page.String(), holds) {
			b.Fatalf("%s lacks %q:\n%s", path, holds, &page)
		}
	}
	slices.Sort(times)
	return figures{millis(wallMillis, times[len(times)/2]), figure("KB", float64(page.Len())/1000)}
}
