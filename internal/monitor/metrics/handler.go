// Package metrics writes a monitor's snapshot in Prometheus's text format. It
// streams, since a registry would hold a hundred thousand rows in memory many
// times over. A figure that is not known has no series.
package metrics

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/alert"
)

// Dialect is another exporter's set of names.
type Dialect string

// The dialects.
const (
	KafkaExporter    Dialect = "kafka_exporter"
	KafkaLagExporter Dialect = "kafka-lag-exporter"
)

// ParseDialect reads a dialect's name.
func ParseDialect(name string) (Dialect, error) {
	if d := Dialect(name); d == KafkaExporter || d == KafkaLagExporter {
		return d, nil
	}
	return "", fmt.Errorf("want %s or %s", KafkaExporter, KafkaLagExporter)
}

// Options say which series to write.
type Options struct {
	// Dialects need the monitor's AllPartitions.
	Dialects []Dialect
	// TotalsOnly leaves out every series that has a partition label.
	TotalsOnly bool
	// ClusterName is kafka-lag-exporter's cluster_name; the cluster's id if empty.
	ClusterName string
	Version     string
	// Deliveries, if set, tells how each alert route is doing.
	Deliveries func() []alert.Delivery
	Now        func() time.Time
}

// Handler serves the latest snapshot.
func Handler(snapshot func() *monitor.Snapshot, opts Options) http.Handler {
	// The options are constants, and valid.
	compress, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false), gzhttp.MinSize(0))
	return compress(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_ = Write(w, snapshot(), opts) // it fails only when the scraper has gone
	}))
}

// Write writes one scrape.
func Write(w io.Writer, s *monitor.Snapshot, opts Options) error {
	x := &scrape{Options: opts, snapshot: s, writer: writer{out: bufio.NewWriterSize(w, 64<<10)}}
	x.monitorFamilies()
	x.groupFamilies()
	table := nativeTable()
	if slices.Contains(opts.Dialects, KafkaExporter) {
		x.kafkaExporter(&table)
	}
	if slices.Contains(opts.Dialects, KafkaLagExporter) {
		x.kafkaLagExporter(&table)
	}
	x.table(table)
	return x.out.Flush()
}

type scrape struct {
	Options
	writer
	snapshot *monitor.Snapshot
}
