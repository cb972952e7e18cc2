// Package tally is the part that the consumers under comparison share: their arguments, and the
// check and the timing of what they read.
package tally

import (
	"flag"
	"fmt"
	"log"
	"time"
)

// Interval is how often every consumer commits and reports statistics.
const Interval = time.Second

// Tally follows one reading of a topic. It is for one goroutine at a time.
type Tally struct {
	Addr, Topic, Group string

	left        int64
	next        []int64 // by partition
	recordBytes int
	first, last time.Time
}

// FromFlags parses the command line.
func FromFlags() *Tally {
	t := &Tally{}
	flag.StringVar(&t.Addr, "broker", "", "host:port")
	flag.StringVar(&t.Topic, "topic", "", "the topic to read")
	flag.StringVar(&t.Group, "group", "", "a new group")
	flag.Int64Var(&t.left, "records", 0, "how many records the topic holds")
	flag.IntVar(&t.recordBytes, "record-bytes", 0, "the size of each")
	partitions := flag.Int("partitions", 0, "how many partitions it has")
	flag.Parse()
	t.next = make([]int64, *partitions)
	return t
}

// Add ends the program unless the record is its partition's next.
func (t *Tally) Add(partition int32, offset int64, value []byte) {
	if t.first.IsZero() {
		t.first = time.Now()
	}
	if offset != t.next[partition] || len(value) != t.recordBytes {
		log.Fatalf("partition %d gave offset %d with %d bytes, where %d is next", partition, offset, len(value), t.next[partition])
	}
	t.next[partition]++
	if t.left--; t.Done() {
		t.last = time.Now()
	}
}

// Done reports whether every record has been read.
func (t *Tally) Done() bool { return t.left == 0 }

// Finish ends the program on an error. Otherwise it prints the nanoseconds from the first record
// to the last.
func (t *Tally) Finish(err error) {
	if err != nil || !t.Done() {
		log.Fatalf("%d records are left: %v", t.left, err)
	}
	fmt.Println(t.last.Sub(t.first).Nanoseconds())
}
