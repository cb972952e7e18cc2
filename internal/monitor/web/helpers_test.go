package web_test

import (
	"cmp"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web"
	"example.com/tidemark/internal/monitor/web/webtest"
	"example.com/tidemark/internal/present"
)

// site is a running dashboard, and the cluster that it shows.
type site struct {
	*webtest.Site
	kafka   *monitortest.Scene
	journal *journal.Journal
	restart func()
}

// monitored returns the dashboard of a broker whose groups stand at 4 of 10 records on orders:0.
func monitored(t *testing.T, groups []string, access web.Access) *site {
	s := &site{kafka: monitortest.Embedded(t)}
	s.produce(10)
	for _, group := range groups {
		s.kafka.Commit(group, 4)
	}
	opts := webtest.Options(s.kafka)
	access.Address = cmp.Or(access.Address, opts.HTTP.Address)
	opts.HTTP, opts.Clusters[0].Target, s.journal = access, present.Target{Bootstrap: "kafka:9092"}, opts.Journal
	stop := func() {}
	s.restart = func() {
		stop()
		s.Site, stop = webtest.Serve(t, opts)
	}
	s.restart()
	return s
}

func (s *site) produce(n int) {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: "orders", Value: []byte("<script>secret</script>")}
	}
	client := s.kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.kafka.Must(client.ProduceSync(s.kafka.Context(), records...).FirstErr())
}

func (s *site) wantCommit(group string, offset int64) {
	s.kafka.Helper()
	commits, err := s.kafka.Admin.FetchOffsets(s.kafka.Context(), group)
	s.kafka.Must(err)
	if got, _ := commits.Lookup("orders", 0); got.At != offset {
		s.kafka.Fatalf("group %q has %+v, want the commit at %d", group, commits, offset)
	}
}
