package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

const (
	kadmLag = "kadm.Lag"

	timelyRows measure.Metric = "% rows in 5% or an interval"
)

// compareMonitor gives both sides a process that lives on. Their memory is the peak since its start.
func compareMonitor(b *testing.B, e *estate, interval time.Duration) *measure.Table {
	m := startMonitor(b, e, interval)
	peer := harness.GoProgram(b, "./cmd/kadmlag", e.addr).Start(b)
	return compare(b,
		contender{name: tidemark, warmUp: jvmWarmUp, run: func() figures { return m.cycleAndScrape(b, e) }},
		contender{name: kadmLag, warmUp: jvmWarmUp / 4, run: func() figures { return askForLag(b, e, peer) }})
}

func askForLag(b *testing.B, e *estate, peer *harness.Process) figures {
	answered, before := len(peer.Lines()), usage(b, peer.PID())
	peer.Send(b, "")
	peer.Await(b, "kadm.Lag", func() error {
		if len(peer.Lines()) == answered {
			return errors.New("it has not answered")
		}
		return nil
	})
	var rows, lag, least int64
	var took time.Duration
	_, err := fmt.Sscan(peer.Lines()[answered], &rows, &lag, &took)
	check(b, err)
	for i := range e.groups {
		least += e.lag(i) * rowsInGroup
	}
	if rows != int64(e.rows()) || lag < least || lag > least+rows*e.slack {
		b.Fatalf("kadm.Lag found %d rows with lag %d, want %d with %d", rows, lag, e.rows(), least)
	}
	cost := since(b, peer.PID(), before)
	return append(costOf(measure.Finished{Wall: took, Usage: cost}), figure(bytesRead, float64(cost.Read)/MB))
}

// runningMonitor is frozen between its runs, so that it does not sample during its peer's.
type runningMonitor struct {
	*harness.Process
	url      string
	interval time.Duration
	readAt   time.Time // of the last sample
	page     bytes.Buffer
}

func startMonitor(b *testing.B, e *estate, interval time.Duration) *runningMonitor {
	addr := harness.FreeAddr(b)
	m := &runningMonitor{url: "http://" + addr, interval: interval}
	m.Process = harness.Tidemark(b, "monitor", "-b", e.addr, "--http", addr, "--data-dir", b.TempDir(), "--interval", interval.String()).Start(b)
	m.AwaitOutput(b, m.url)
	return m
}

func (m *runningMonitor) cycleAndScrape(b *testing.B, e *estate) figures {
	before := usage(b, m.PID())
	thawed := time.Now()
	m.Signal(b, syscall.SIGCONT)
	for m.awaitSample(b); m.readAt.Before(thawed); m.awaitSample(b) {
		before = usage(b, m.PID()) // that one was begun earlier, and frozen
	}
	started := time.Now()
	check(b, get(m.url+"/metrics", &m.page))
	scrape, cost := time.Since(started), since(b, m.PID(), before)
	m.Signal(b, syscall.SIGSTOP)

	page := readMetrics(b, m.page.String())
	e.checkLags(b, page.lags)
	if len(page.commits) != e.rows() || len(page.timeLags) != e.rows() {
		b.Fatalf("%d rows have a commit and %d a time lag, of %d", len(page.commits), len(page.timeLags), e.rows())
	}
	var worst time.Duration
	var timely float64
	for row, commit := range page.commits {
		age := m.readAt.Sub(e.timeOf(commit))
		miss := (age - page.timeLags[row]).Abs()
		worst, timely = max(worst, miss), timely+count(miss <= max(age/20, m.interval))
	}
	return append(costOf(measure.Finished{Wall: page.cycle + scrape, Usage: cost}), figure(bytesRead, float64(cost.Read)/MB),
		millis("scrape ms", scrape), figure("worst time lag error s", worst.Seconds()), figure(timelyRows, 100*timely/float64(e.rows())))
}

func (m *runningMonitor) awaitSample(b *testing.B) {
	m.Await(b, "the next sample", func() error {
		var report struct {
			ReadAt time.Time `json:"read_at"`
		}
		// Asking for no group is the cheapest way to the time, and an error that says nothing here.
		_ = get(m.url+"/api/v1/group", &m.page)
		if err := json.Unmarshal(m.page.Bytes(), &report); err != nil || report.ReadAt.Equal(m.readAt) {
			return errors.Join(err, errors.New("there is none yet"))
		}
		m.readAt = report.ReadAt
		return nil
	})
}

// get asks for no compression.
func get(url string, into *bytes.Buffer) error {
	into.Reset()
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(into, resp.Body); err != nil || resp.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s: %s", url, resp.Status)
}

type metricsPage struct {
	cycle time.Duration
	lags  map[string]int64 // by group, from its rows
	// These are in the order of the rows.
	commits  []int64
	timeLags []time.Duration
}

func readMetrics(t testing.TB, text string) metricsPage {
	page := metricsPage{lags: map[string]int64{}}
	for line := range strings.Lines(text) {
		if line[0] == '#' {
			continue
		}
		series, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, err := strconv.ParseFloat(number, 64)
		check(t, err)
		switch name, labels, _ := strings.Cut(series, `{group="`); name {
		case "tidemark_sample_duration_seconds":
			page.cycle = time.Duration(value * float64(time.Second))
		case "tidemark_group_partition_lag_offsets":
			group, _, _ := strings.Cut(labels, `"`)
			page.lags[group] += int64(value)
		case "tidemark_group_partition_committed_offset":
			page.commits = append(page.commits, int64(value))
		case "tidemark_group_partition_time_lag_seconds":
			page.timeLags = append(page.timeLags, time.Duration(value*float64(time.Second)))
		}
	}
	return page
}
