// Package pacer lets a small heap grow further between collections, and a large one less. A busy
// broker keeps only a few MiB, and Go's default would have it collect dozens of times a second.
// A monitor of a large cluster is idle between samples, and is sized by its peak.
package pacer

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// Start takes over the collector's setting for the whole process.
func Start() { pace(100) }

var streaming atomic.Bool

// Streaming is for a command that passes gigabytes through its heap, and would otherwise spend half its time collecting.
func Streaming() { streaming.Store(true) }

func pace(percent int) {
	// This runs again after each collection, which is what frees the new object.
	runtime.AddCleanup(new(*byte), func(percent int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		wanted := growthPercent(live[0].Value.Uint64())
		if wanted != percent {
			debug.SetGCPercent(wanted)
		}
		pace(wanted)
	}, percent)
}

// growthPercent has few steps, since each change stops the world.
func growthPercent(liveBytes uint64) int {
	switch {
	case liveBytes < 4<<20, liveBytes < 28<<20 && streaming.Load():
		return 400
	case liveBytes < 12<<20, liveBytes < 52<<20 && streaming.Load():
		return 200
	case liveBytes < 32<<20, liveBytes < 80<<20 && streaming.Load():
		return 100
	}
	return 30
}
