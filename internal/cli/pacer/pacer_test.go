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
	await(30)
	runtime.KeepAlive(middling)
	runtime.KeepAlive(large)
}
