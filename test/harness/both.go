package harness

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// OnBoth runs a scenario on [SharedKafka] and on [SharedEmbedded], as parallel
// subtests named after their [Kind]: -run 'TestName/kafka' picks one.
func OnBoth(t *testing.T, scenario func(t *testing.T, c *Cluster)) {
	t.Run(string(Kafka), func(t *testing.T) {
		t.Parallel()
		scenario(t, SharedKafka(t))
	})
	t.Run(string(Embedded), func(t *testing.T) {
		t.Parallel()
		c := SharedEmbedded(t)
		t.Cleanup(func() { c.Node(1).process.logIfFailed(t) })
		scenario(t, c)
	})
}

// Compare is [OnBoth], and fails the test if the two results differ. The
// scenarios run after the calling test function has returned.
func Compare[T any](t *testing.T, scenario func(t *testing.T, c *Cluster) T, options ...cmp.Option) {
	t.Helper()
	var onKafka, onEmbedded *T
	t.Cleanup(func() {
		if onKafka == nil || onEmbedded == nil {
			return // One side failed, or -run left it out.
		}
		if diff := cmp.Diff(*onKafka, *onEmbedded, options...); diff != "" {
			t.Errorf("the brokers disagree (-kafka +embedded):\n%s", diff)
		}
	})
	OnBoth(t, func(t *testing.T, c *Cluster) {
		result := scenario(t, c)
		if c.Kind == Kafka {
			onKafka = &result
		} else {
			onEmbedded = &result
		}
	})
}

var (
	kindSuffix = regexp.MustCompile(`/(kafka|embedded)$`)
	notInNames = regexp.MustCompile(`[^a-z0-9]+`)
)

// Name returns a name for a topic or group that only this test uses. It is the
// same on both sides of [OnBoth], so that results can be compared, and also on
// each repeat of -count: use -count=1 with a shared cluster.
func Name(t testing.TB) string {
	test := kindSuffix.ReplaceAllString(t.Name(), "")
	words := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(test, "Test")), "-")
	return fmt.Sprintf("%.60s-%08x", strings.Trim(words, "-"), crc32.ChecksumIEEE([]byte(test)))
}
