package collect_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/monitor/monitortest"
)

// An emulation: the cluster has Redpanda's kind of id, and its brokers tell none of their settings.
func TestRedpandaGivesNoStandingWarningAndNoRiskFromOldEventTimes(t *testing.T) {
	s := newScene(t, func(t testing.TB) *monitortest.Scene { return monitortest.Fake(t, kfake.ClusterID("redpanda.1")) })
	s.Fake.ControlKey(kmsg.DescribeConfigs.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		asked, resp := req.(*kmsg.DescribeConfigsRequest).Resources[0], req.ResponseKind().(*kmsg.DescribeConfigsResponse)
		resp.Resources = []kmsg.DescribeConfigsResponseResource{{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}}
		return resp, nil, asked.ResourceType == kmsg.ConfigResourceTypeBroker
	})
	s.Produce(0, 10)
	s.Commit("billing", 4)
	const day = 24 * time.Hour
	for _, c := range []struct {
		later  time.Duration
		atRisk bool
	}{{6 * day, true}, {24 * day, false}} { // retention is a week
		s.Advance(c.later)
		report := new(lag.Judge).Evaluate(s.collect(collect.Known{}))
		g := report.Groups[0]
		if len(report.Errors) > 0 || (g.Verdict == lag.AtRisk) != c.atRisk || g.Verdict == lag.OK || (g.Rows[0].LossAt != nil) != c.atRisk {
			t.Errorf("%s later: %s, loss at %v, errors %q", c.later, g.Verdict, g.Rows[0].LossAt, report.Errors)
		}
	}
}
