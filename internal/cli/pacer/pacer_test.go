package pacer

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheCollectorsPaceFollowsTheHeap(t *testing.T) {
	await := func(percent uint64) {
		t.Helper()
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.GC() {
			if metrics.Read(setting); setting[0].Value.Uint64() == percent {
				return
			}
		}
		t.Fatalf("the heap may grow by %d%%, want %d%%", setting[0].Value.Uint64(), percent)
	}
	Start()
	await(400)
	middling := make([]byte, 16<<20)
	await(100)
	large := make([]byte, 32<<20)
	await(20)
	runtime.KeepAlive(middling)
	runtime.KeepAlive(large)
}

func TestALargeHeapMayGrowBackToItsRecentPeak(t *testing.T) {
	var p pacing
	p.next(60 << 20)
	for range len(p.live) - 1 {
		if got := p.next(40 << 20); got != 80 {
			t.Fatalf("after a peak of 60 MiB, 40 may grow by %d%%, want 80%%", got)
		}
	}
	if got := p.next(40 << 20); got != 20 {
		t.Errorf("long after the peak, it may grow by %d%%, want 20%%", got)
	}
}
