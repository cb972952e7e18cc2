package metrics_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/metrics"
)

func TestAScrapeIsCompressedOnlyForThoseWhoAcceptGzip(t *testing.T) {
	handler := metrics.Handler(metrics.Source{Snapshot: func() *monitor.Snapshot { return &monitor.Snapshot{} }, Options: metrics.Options{Now: time.Now}})
	for accept, want := range map[string]string{"": "", "gzip": "gzip", "zstd, gzip;q=0.5": "gzip", "gzip;q=0": ""} {
		req, resp := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		req.Header.Set("Accept-Encoding", accept)
		handler.ServeHTTP(resp, req)
		if got := resp.Header().Get("Content-Encoding"); got != want {
			t.Fatalf("Accept-Encoding %q: got the encoding %q", accept, got)
		}
		var body io.Reader = resp.Body
		if want == "gzip" {
			var err error
			if body, err = gzip.NewReader(body); err != nil {
				t.Fatal(err)
			}
		}
		if scrape, err := io.ReadAll(body); err != nil || !strings.Contains(string(scrape), "\ntidemark_cluster_reachable 0\n") {
			t.Errorf("Accept-Encoding %q: got %q, %v", accept, scrape, err)
		}
	}
}
