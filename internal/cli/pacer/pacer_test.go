package pacer

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheCollectorsPaceFollowsTheHeap(t *testing.T) {
	const usersLimit = 1 << 30
	await := func(percent, leastLimit, mostLimit uint64) {
		t.Helper()
		settings := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.GC() {
			metrics.Read(settings)
			if limit := settings[1].Value.Uint64(); settings[0].Value.Uint64() == percent && leastLimit <= limit && limit <= mostLimit {
				return
			}
		}
		t.Fatalf("the heap may grow by %d%% up to %d bytes, want %d%% and %d to %d", settings[0].Value.Uint64(), settings[1].Value.Uint64(), percent, leastLimit, mostLimit)
	}
	debug.SetMemoryLimit(usersLimit)
	Start()
	await(400, usersLimit, usersLimit)
	middling := make([]byte, 16<<20)
	await(100, usersLimit, usersLimit)
	large := make([]byte, 84<<20)
	await(100, 120<<20, 150<<20)
	runtime.KeepAlive(middling)
	runtime.KeepAlive(large)
	await(400, usersLimit, usersLimit)
}

func TestALargeHeapMayGrowBackToItsRecentPeak(t *testing.T) {
	var p pacing
	expect := func(live, want int64) {
		t.Helper()
		if got := p.mostHeap(live); got != want {
			t.Fatalf("after %d collections, a heap of %d bytes may reach %d, want %d", p.collections, live, got, want)
		}
	}
	expect(10<<20, math.MaxInt64)
	expect(60<<20, 80<<20)
	for range p.live {
		expect(40<<20, 72<<20)
	}
	expect(40<<20, 48<<20)
}
