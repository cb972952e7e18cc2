package lag_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/tidemark/test/harness"
)

func TestAFetchQuotaIsReportedAndLeavesEveryRowDated(t *testing.T) {
	t.Parallel()
	const partitions = 30
	s := newScene(t, harness.SharedKafka(t), partitions)
	value := make([]byte, 900_000)
	_, err := rand.NewChaCha8([32]byte{}).Read(value)
	s.check(err)
	for p := range int32(partitions) {
		r := s.records(p, 1, time.Hour)[0]
		r.Value = value
		s.send(s.writer, r)
		s.produce(p, 20, time.Minute)
	}
	s.commit(s.name, make([]int64, partitions)...)
	altered, err := s.admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &s.name}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 1 << 20}},
	}})
	s.check(err)
	s.check(altered[0].Err)

	var got report
	harness.Eventually(t, "the quota to take hold", func() error {
		status := s.cluster.Tidemark(t, "status", "--window", "0", "-o", "json", "-X", "client.id="+s.name, s.name)
		s.check(json.Unmarshal([]byte(status.Run(t).Stdout), &got))
		if !strings.Contains(strings.Join(got.Errors, "\n"), "throttled by a quota") {
			return fmt.Errorf("the errors are %q", got.Errors)
		}
		return nil
	})
	estimated := 0
	for _, r := range got.Groups[0].Rows {
		if want := time.Since(s.now).Seconds() + 3600; r.TimeLag == nil || *r.TimeLag < 0.98*3600 || *r.TimeLag > want {
			t.Errorf("partition %d: %+v", r.Partition, r)
		}
		if !r.TimeLagExact {
			estimated++
		}
	}
	if estimated == 0 {
		t.Error("it read every first record in spite of the quota")
	}
}
