// Package metrics writes a monitor's snapshot in Prometheus's text format. It
// streams, since a registry would hold a hundred thousand rows in memory many
// times over. A figure that is not known has no series.
package metrics

import (
	"bufio"
	"fmt"
	"io"
	"iter"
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
	// Label, if set, is the value of the label cluster on every series of this cluster.
	Label string
	// ClusterName is kafka-lag-exporter's cluster_name; the cluster's id if empty.
	ClusterName string
	Version     string
	// Deliveries, if set, tells how each alert route is doing.
	Deliveries func() []alert.Delivery
	// ConfigFailure, if there is a tidemark.yaml, says why it could not be reloaded.
	ConfigFailure func() error
	Now           func() time.Time
}

// Source is one cluster's part of a scrape. The sources of a scrape differ only in
// their Snapshot, Label, ClusterName and what Deliveries returns.
type Source struct {
	Snapshot func() *monitor.Snapshot
	Options
}

// Handler serves the latest snapshots.
func Handler(sources ...Source) http.Handler {
	// The options are constants, and valid.
	compress, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false), gzhttp.MinSize(0))
	return compress(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_ = Write(w, sources...) // it fails only when the scraper has gone
	}))
}

// Write writes one scrape.
//
// The format wants each family in one piece. Every cluster begins the same families in the
// same order, so the clusters take turns: each writes one family, and pauses at the next.
func Write(w io.Writer, sources ...Source) error {
	out := &output{Writer: bufio.NewWriterSize(w, 64<<10)}
	(&writer{out: out}).single(family{"tidemark_build_info", "Always 1, with Tidemark's version."}, appendLabel(nil, "version", sources[0].Version), 1)
	turns := make([]func() (family, bool), len(sources))
	for i, source := range sources {
		x := &scrape{Options: source.Options, snapshot: source.Snapshot(), writer: writer{out: out}}
		if x.Label != "" {
			x.scope = appendLabel(nil, "cluster", x.Label)
		}
		next, stop := iter.Pull(x.families)
		defer stop()
		turns[i] = next
	}
	for more := true; more; {
		for _, turn := range turns {
			_, more = turn()
		}
	}
	return out.Flush()
}

// families writes one cluster's series, and yields before each family.
func (x *scrape) families(yield func(family) bool) {
	x.pause = yield
	x.monitorFamilies()
	x.groupFamilies()
	x.habitFamilies()
	table := nativeTable()
	if slices.Contains(x.Dialects, KafkaExporter) {
		x.kafkaExporter(&table)
	}
	if slices.Contains(x.Dialects, KafkaLagExporter) {
		x.kafkaLagExporter(&table)
	}
	x.table(table)
}

type scrape struct {
	Options
	writer
	snapshot *monitor.Snapshot
}
