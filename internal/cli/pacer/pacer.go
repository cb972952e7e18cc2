// Package pacer lets a small heap grow further between collections, and a large one less. A busy
// broker keeps only a few MiB, and Go's default would have it collect dozens of times a second.
// A monitor of a large cluster is idle between samples, and is sized by its peak.
package pacer

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync/atomic"
)

// Start takes over the collector's settings for the whole process. It keeps within a GOMEMLIMIT.
func Start() {
	limit := debug.SetMemoryLimit(-1)
	pace(&pacing{percent: 100, limit: limit, usersLimit: limit})
}

var streaming atomic.Bool

// Streaming is for a command that passes gigabytes through its heap, and would otherwise spend half its time collecting.
func Streaming() { streaming.Store(true) }

// pacing is what one collection hands on to the next.
type pacing struct {
	percent           int
	limit, usersLimit int64
	collections       int
	live              [12]int64 // after the latest of them
}

func pace(p *pacing) {
	// This runs again after each collection, which is what frees the new object.
	runtime.AddCleanup(new(*byte), func(p *pacing) {
		live, overhead := measure()
		if percent := growthPercent(live); percent != p.percent {
			p.percent = percent
			debug.SetGCPercent(percent)
		}
		limit := p.usersLimit
		if most := p.mostHeap(live); most < limit-overhead {
			limit = most + overhead
		}
		if limit != p.limit {
			p.limit = limit
			debug.SetMemoryLimit(limit)
		}
		pace(p)
	}, p)
}

// measure returns the live heap, and the memory that counts against a limit but can hold no objects.
func measure() (live, overhead int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	live, overhead = int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
	for _, s := range samples[2:] {
		overhead -= int64(s.Value.Uint64())
	}
	return live, overhead
}

// growthPercent has few steps, since each change stops the world.
func growthPercent(live int64) int {
	switch {
	case live < 4<<20, live < 28<<20 && streaming.Load():
		return 400
	case live < 12<<20, live < 52<<20 && streaming.Load():
		return 200
	case live < 80<<20, !streaming.Load():
		return 100
	}
	return 30
}

// mostHeap holds a large heap to a little over its recent peak, as collecting on the way back up to
// that would save no memory. One that is growing quickly gets more room.
func (p *pacing) mostHeap(live int64) int64 {
	peak := slices.Max(p.live[:])
	p.live[p.collections%len(p.live)] = live
	p.collections++
	switch {
	case live < 32<<20, streaming.Load():
		return math.MaxInt64
	case live > peak+peak/8:
		return live + live/3
	}
	return max(peak, live) * 6 / 5
}
