package present

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestARecordAsJSONAndAsText(t *testing.T) {
	now := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	view := NewRecord(&kgo.Record{
		Offset: 7, Timestamp: now.Add(-time.Minute), Key: []byte{0, 0, 0, 0, 42, 0xff}, Value: []byte("one\x1b[2J\ntwo"),
		Headers: []kgo.RecordHeader{{Key: "flag"}},
	})
	want := `{"offset":7,"timestamp":"2026-03-04T05:05:07Z","key":{"base64":"AAAAACr/"},"key_schema_id":42,` +
		`"value":"one\u001b[2J\ntwo","headers":[{"key":"flag","value":null}]}`
	if got, err := json.Marshal(view); string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	want = `Offset     7
Time       2026-03-04T05:05:07.000Z (1m ago)
Key        (binary, 6 bytes, framed as with Confluent schema id 42)
           00 00 00 00 2a ff                                 |....*.|
Header     flag: (null)
Value      one\x1b[2J
           two
`
	if got := view.Text(now); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestATimestampThatIsUnsetOrPastJSONsRangeIsNull(t *testing.T) {
	for _, millis := range []int64{-1, 0, 1_800_000_000_000_000} {
		if got := NewRecord(&kgo.Record{Timestamp: time.UnixMilli(millis)}).Timestamp; got != nil {
			t.Errorf("%d is shown as %s", millis, got)
		}
	}
}
