package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/harness"
)

// BenchmarkTiered runs status where three groups stand in remote storage on all of 96 partitions.
func BenchmarkTiered(b *testing.B) {
	const topic, partitions, batches, records = "tiered", 96, 5, 16
	s := startTieredKafka(b)
	link, now := s.dial(b), time.Now().Truncate(time.Millisecond)
	timeOf := func(offset int64) time.Time { return now.Add(-time.Duration(batches-offset/records) * 10 * time.Hour) }
	settings := map[string]string{"remote.storage.enable": "true", "segment.ms": "3600000", "local.retention.ms": fmt.Sprint((15 * time.Hour).Milliseconds())}
	check(b, load.Retry(func() error { return load.CreateTopic(link, topic, partitions, settings) }))
	for i := range int64(batches) { // each is ten hours after the last, and so starts a segment
		check(b, load.Append(link, topic, partitions, load.NewBatch(records, recordBytes, 0, timeOf(i*records))))
	}
	for i := range int64(3) {
		g := &load.Group{Name: fmt.Sprint("group-", i), Topics: []string{topic}, Partitions: partitions}
		check(b, load.Retry(func() error { return g.FindCoordinator(link) }))
		check(b, load.Retry(func() error { return g.Commit(link, i*records) }))
	}
	awaitLocalStart(b, s, topic, (batches-1)*records)

	status := func(name, binary string) contender {
		return contender{name: name, run: func() figures {
			command := harness.Tidemark(b, "status", "--window", "0", "-o", "json", "-b", s.addr)
			command.Path = binary
			before, started := strings.Count(s.process.Stdout(), "remote read"), time.Now()
			var report lag.Report
			check(b, json.Unmarshal([]byte(command.Run(b).Stdout), &report))
			took := time.Since(started)
			var groups, rows float64
			for _, g := range report.Groups {
				age := started.Sub(timeOf(*g.Rows[0].Committed))
				groups += count(near(g.TimeLag, age, age/50))
				for _, r := range g.Rows {
					rows += count(r.TimeLag != nil)
					if r.TimeLagMin != nil && r.TimeLagMin.Duration() > age+took {
						b.Fatalf("%s has a time lag of %v, under %v", g.Name, age, r.TimeLagMin.Duration())
					}
				}
			}
			return figures{
				millis(wallMillis, took), figure("remote reads", float64(strings.Count(s.process.Stdout(), "remote read")-before)),
				figure(closeGroups, 100*groups/3), figure("% rows dated", 100*rows/(3*partitions)),
			}
		}}
	}
	contenders := []contender{status(tidemark, harness.Binary(b))}
	if *baseline != "" {
		contenders = append(contenders, status("baseline", *baseline))
	}
	atLeast(string(closeGroups), compare(b, contenders...).Min(tidemark, closeGroups), 100)
}

func startTieredKafka(b *testing.B) *server {
	java := harness.Java(b, "testdata/SlowStorage.java").Args
	classPath := filepath.SplitList(java[slices.Index(java, "-cp")+1])
	s := newServer(b, apacheKafka)
	s.useKafka(b, "1G", map[string]string{
		"remote.log.storage.system.enable":      "true",
		"remote.log.storage.manager.class.name": "SlowStorage",
		"remote.log.manager.task.interval.ms":   "1000",
		"log.retention.check.interval.ms":       "1000",

		"remote.log.metadata.manager.listener.name":                "PLAINTEXT",
		"rlmm.config.remote.log.metadata.topic.num.partitions":     "1",
		"rlmm.config.remote.log.metadata.topic.replication.factor": "1",
		"rlmm.config.remote.log.metadata.topic.min.isr":            "1",
	})
	at := slices.Index(s.command.Args, "-cp") + 1
	s.command.Args[at] += string(filepath.ListSeparator) + classPath[len(classPath)-1]
	s.launch(b)
	return s
}

func awaitLocalStart(b *testing.B, s *server, topic string, offset int64) {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.addr))
	check(b, err)
	defer client.Close()
	harness.Eventually(b, "old segments to leave the broker's disk", func() error {
		starts, err := kadm.NewClient(client).ListLocalLogStartOffsets(b.Context(), topic)
		starts.Each(func(start kadm.ListedOffset) {
			if start.Offset != offset && err == nil {
				err = errors.Join(start.Err, fmt.Errorf("partition %d starts at %d there", start.Partition, start.Offset))
			}
		})
		return err
	})
}
