package web_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web/webtest"
)

func TestBacklogIsWholeNumbersOrNothing(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	kafka.CreateTopic("audit")
	kafka.Fill("orders", 2, 10)
	kafka.ProduceTo("audit", 0, 5)
	kafka.Commit("billing", 4, 9)
	kafka.CommitTo("billing", "audit", 0)
	kafka.Commit("done", 10, 10)
	kafka.Advance(time.Hour)
	s, _ := webtest.Serve(t, webtest.Options(kafka))

	var got map[string]int64
	kafka.Must(json.Unmarshal([]byte(s.Await("/api/v1/backlog?name=billing", 200, `"unread":12,`).Body), &got))
	if age := got["time_lag_seconds"]; len(got) != 2 || age < 3600 || age > 4000 {
		t.Errorf("got %v", got)
	}
	s.Want(s.Get("/api/v1/backlog?name=billing&topic=orders"), 200, `"unread":7,`)
	s.Want(s.Get("/api/v1/backlog?name=done"), 200, `{"unread":0,"time_lag_seconds":0}`)
	s.Want(s.Get("/api/v1/backlog?name=done&topic=audit"), 404, "no commit")
	s.Want(s.Get("/api/v1/backlog?name=absent"), 404, "absent")
	s.Want(s.Get("/api/v1/backlog"), 400, "Name one group")
	s.Want(s.Get("/api/v1/backlog?name=billing&name=done"), 400, "Name one group")
	kafka.Broker.Stop()
	s.Await("/api/v1/backlog?name=billing", 503, "not known")
}

func TestBacklogIsNeverAPartialSum(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Fake(t)
	kafka.CreateTopic("audit")
	kafka.Must(kafka.Fake.MoveTopicPartition("audit", 0, 0))
	kafka.Fill("orders", 3, 10)
	kafka.ProduceTo("audit", 0, 5)
	kafka.Commit("billing", 4, 4, 4)
	kafka.CommitTo("billing", "audit", 0)
	kafka.Fake.ControlKey(int16(kmsg.ListOffsets), func(req kmsg.Request) (kmsg.Response, error, bool) {
		kafka.Fake.KeepControl()
		if kafka.Fake.CurrentNode() != 2 {
			return nil, nil, false
		}
		resp, refused := req.ResponseKind().(*kmsg.ListOffsetsResponse), kmsg.NewListOffsetsResponseTopicPartition()
		refused.Partition, refused.ErrorCode = 2, kerr.TopicAuthorizationFailed.Code
		resp.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "orders", Partitions: []kmsg.ListOffsetsResponseTopicPartition{refused}}}
		return resp, nil, true
	})
	s, _ := webtest.Serve(t, webtest.Options(kafka))
	s.Await("/api/v1/backlog?name=billing&topic=audit", 200, `"unread":5,`)
	s.Want(s.Get("/api/v1/backlog?name=billing"), 503, "orders:2")
	s.Want(s.Get("/api/v1/backlog?name=billing&topic=orders"), 503, "orders:2")
}

func TestBacklogNamesARecordWithNoTimeAsTheCause(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	kafka.Must(kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())).
		ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Timestamp: time.UnixMilli(-1)}).FirstErr())
	kafka.Commit("billing", 0)
	s, _ := webtest.Serve(t, webtest.Options(kafka))
	s.Await("/readyz", 200)
	s.Want(s.Get("/api/v1/backlog?name=billing"), 503, "orders:0", "timestamp")
}
