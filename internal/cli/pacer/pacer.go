// Package pacer lets a small heap grow further between collections, and a large one less. A busy
// broker keeps only a few MiB, and Go's default would have it collect dozens of times a second.
// A monitor of a large cluster is idle between samples, and is sized by its peak.
package pacer

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync/atomic"
)

// Start takes over the collector's setting for the whole process.
func Start() { pace(&pacing{percent: 100}) }

var streaming atomic.Bool

// Streaming is for a command that passes gigabytes through its heap, and would otherwise spend half its time collecting.
func Streaming() { streaming.Store(true) }

// pacing is what one collection hands on to the next.
type pacing struct {
	percent     int
	collections int
	live        [12]uint64 // after the latest of them
}

func pace(p *pacing) {
	// This runs again after each collection, which is what frees the new object.
	runtime.AddCleanup(new(*byte), func(p *pacing) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		if wanted := p.next(live[0].Value.Uint64()); wanted != p.percent {
			p.percent = wanted
			debug.SetGCPercent(wanted)
		}
		pace(p)
	}, p)
}

// next says by how many percent the heap may grow. It has few steps, since each change stops the world.
func (p *pacing) next(live uint64) int {
	p.live[p.collections%len(p.live)] = live
	p.collections++
	switch {
	case live < 4<<20, live < 28<<20 && streaming.Load():
		return 400
	case live < 12<<20, live < 52<<20 && streaming.Load():
		return 200
	case live < 32<<20, live < 80<<20 && streaming.Load():
		return 100
	case streaming.Load():
		return 30
	}
	// Collecting on the way back up to a recent peak would save no memory.
	goal := slices.Max(p.live[:]) * 6 / 5
	return min(int((goal*100+live/2)/live-100)/5*5, 100)
}
