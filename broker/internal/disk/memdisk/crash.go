package memdisk

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorSize is smaller than a real sector, so that small writes tear too.
const sectorSize = 64

// AfterKill returns the disk as a new process would find it if this one were killed now:
// nothing is lost, and what was not synced is still not synced.
func (d *Disk) AfterKill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{root: d.root.clone(map[*node]*node{}), capacity: d.capacity}
}

func (n *node) clone(seen map[*node]*node) *node {
	if seen[n] != nil {
		return seen[n]
	}
	cloneAll := func(entries map[string]*node) map[string]*node {
		cloned := maps.Clone(entries)
		for name, child := range entries {
			cloned[name] = child.clone(seen)
		}
		return cloned
	}
	seen[n] = &node{
		data: slices.Clone(n.data), syncedData: slices.Clone(n.syncedData),
		entries: cloneAll(n.entries), syncedEntries: cloneAll(n.syncedEntries),
	}
	return seen[n]
}

// AfterPowerLoss returns the disk as it might be if the power failed now. All that was synced is
// there. Of the rest, the seed picks which sectors, lengths and names made it, in any order.
func (d *Disk) AfterPowerLoss(seed uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	random := rand.New(rand.NewPCG(seed, 0))
	odds := []float64{0, 0.5, 0.9, 0.98}
	after := &Disk{root: outage{random, odds[random.IntN(len(odds))]}.survivor(d.root)}
	if d.capacity > 0 {
		// A real file system reuses deleted blocks only once their deletion is durable.
		after.capacity = d.capacity + after.root.excessOver(d.root)
	}
	return after
}

// excessOver returns the bytes that n's files have beyond their namesakes in other.
func (n *node) excessOver(other *node) int64 {
	if other == nil {
		return n.used()
	}
	excess := int64(max(0, len(n.data)-len(other.data)))
	for name, child := range n.entries {
		excess += child.excessOver(other.entries[name])
	}
	return excess
}

type outage struct {
	random *rand.Rand
	odds   float64 // that an unsynced change reached the disk
}

func (o outage) reachedDisk() bool { return o.random.Float64() < o.odds }

func (o outage) survivor(n *node) *node {
	if n.entries == nil {
		data := o.content(n)
		return &node{data: data, syncedData: slices.Clone(data)}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(n.entries)), maps.Keys(n.syncedEntries))
	slices.Sort(names)
	dir := newDir()
	for _, name := range slices.Compact(names) {
		child := n.syncedEntries[name]
		if child != n.entries[name] && o.reachedDisk() {
			child = n.entries[name]
		}
		if child != nil {
			dir.entries[name] = o.survivor(child)
		}
	}
	dir.syncedEntries = maps.Clone(dir.entries)
	return dir
}

func (o outage) content(n *node) []byte {
	data := slices.Clone(n.syncedData)
	if bytes.Equal(n.data, n.syncedData) {
		return data
	}
	shorter, longer := min(len(n.data), len(data)), max(len(n.data), len(data))
	if o.reachedDisk() {
		data = resized(data, int64(len(n.data)))
	} else if o.reachedDisk() {
		data = resized(data, int64(shorter+o.random.IntN(longer-shorter+1)))
	}
	written := min(len(data), len(n.data))
	for at := 0; at < written; at += sectorSize {
		if o.reachedDisk() {
			copy(data[at:], n.data[at:min(at+sectorSize, written)])
		}
	}
	return data
}
