package present_test

import (
	"fmt"
	"testing"
	"time"

	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/timeline"
)

func TestTheCommandThatTakesAnEventBackStaysShort(t *testing.T) {
	moment := timeline.Moment{Group: "g", Before: time.Date(2026, 3, 1, 10, 2, 0, 1500, time.UTC)}
	for _, c := range []struct {
		topics, partitions int
		scope              string
	}{
		{2, 2, "--topic t0:0,1 --topic t1:0,1"},
		{2, 51, "--topic t0 --topic t1"},
		{21, 1, "--all-topics"},
	} {
		var ranges []timeline.Range
		for n := range c.topics * c.partitions {
			ranges = append(ranges, timeline.Range{Topic: fmt.Sprint("t", n%c.topics), Partition: int32(n / c.topics), From: 9})
		}
		want := "tidemark group reset g " + c.scope + " --as-of 2026-03-01T10:02:00.0000015Z"
		if got := (present.Target{}).TakeBack(moment.Rewind(ranges)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
