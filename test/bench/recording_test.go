package bench

import (
	"encoding/json"
	"testing"
	"time"

	"example.com/tidemark/internal/monitor/api"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/test/bench/measure"
)

const (
	recordingMillis measure.Metric = "recording ms"
	recordingShare  measure.Metric = "% added to the sample"
	bytesPerMove    measure.Metric = "bytes a moved row"
)

// measureRecording follows one sample after another. The bytes are all that the store has
// written, its first snapshot too, over all the commits that it gives back.
func measureRecording(b *testing.B, e *estate) {
	m := startMonitor(b, e, beat)
	defer m.Kill()
	var reach api.Reach
	table := compare(b, contender{name: tidemark, run: func() figures {
		m.awaitSample(b)
		check(b, get(m.url+"/api/v1/history", &m.page))
		check(b, json.Unmarshal(m.page.Bytes(), &reach))
		check(b, get(m.url+"/metrics", &m.page))
		sample, recording := readMetrics(b, m.page.String()).cycle, time.Duration(reach.Recording*float64(time.Second))
		return figures{millis(wallMillis, sample), millis(recordingMillis, recording), figure(recordingShare, 100*recording.Seconds()/(sample-recording).Seconds())}
	}})
	client, err := api.New(api.Options{URL: m.url})
	check(b, err)
	var groups []string
	for _, g := range e.groups {
		groups = append(groups, g.Name)
	}
	moved := 0
	for _, covered := range client.Replay(b.Context(), groups, func(r *timeline.Record) { moved += int(count(!r.At.After(*reach.Until))) }) {
		check(b, covered.Err)
	}
	if moved < 2*e.rows() {
		b.Fatalf("only %d commits were recorded, of %d rows", moved, e.rows())
	}
	atMost(string(recordingShare), table.Median(tidemark, recordingShare), 20)
	atMost(string(bytesPerMove), float64(reach.Bytes)/float64(moved), 4)
}
