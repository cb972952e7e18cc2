package measure_test

import (
	"math"
	"os"
	"runtime"
	"strings"
	"testing"

	"example.com/tidemark/test/bench/measure"
)

func TestTableGivesMediansSpreadAndRatios(t *testing.T) {
	var table measure.Table
	for _, v := range []float64{1234.5, 30, 200} {
		table.Add("ours", measure.Figure{Metric: "MB/s", Value: v}, measure.Figure{Metric: "MiB", Value: 0.12345})
	}
	for _, v := range []float64{40, 60} {
		table.Add("theirs", measure.Figure{Metric: "MB/s", Value: v})
	}
	var out strings.Builder
	if err := table.Write(&out); err != nil {
		t.Fatal(err)
	}
	const want = "MB/s MiB ours 200 (30.0 to 1234) 0.123 (0.123 to 0.123) theirs 50.0 (40.0 to 60.0) -"
	if got := strings.Join(strings.Fields(out.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := table.Ratio("MB/s", "ours", "theirs"); got != 4 {
		t.Errorf("the ratio is %g, want 4", got)
	}
}

func TestWhatWasNotMeasuredMeetsNoTarget(t *testing.T) {
	var table measure.Table
	unknown := table.Ratio("MB/s", "ours", "theirs")
	for got, want := range map[string]string{
		measure.AtLeast("a", unknown, 1): "MISSED", measure.AtMost("b", unknown, 1): "MISSED",
		measure.AtLeast("c", 1.199, 1.2): "MISSED", measure.AtMost("d", 0.801, 0.8): "MISSED",
		measure.AtLeast("e", 1.2, 1.2): "met", measure.AtMost("f", 0.8, 0.8): "met",
	} {
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q should be %s", got, want)
		}
	}
}

func TestQuantileInterpolates(t *testing.T) {
	for q, want := range map[float64]float64{0: 10, 0.5: 30, 0.99: 49.6, 1: 50} {
		if got := measure.Quantile([]float64{50, 10, 40, 20, 30}, q); math.Abs(got-want) > 1e-9 {
			t.Errorf("quantile %g is %g, want %g", q, got, want)
		}
	}
}

func TestUsageFollowsTheProcess(t *testing.T) {
	const size = 64 << 20
	before, err := measure.Of(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	zeros, err := os.Open("/dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	defer zeros.Close()
	held := make([]byte, size)
	read, _ := zeros.Read(held)
	after, err := measure.Of(os.Getpid())
	runtime.KeepAlive(held)
	if err != nil || after.CPU <= before.CPU || after.Read-before.Read < int64(read) || after.Resident < size || after.Peak < size {
		t.Errorf("from %+v to %+v: %v", before, after, err)
	}
}
