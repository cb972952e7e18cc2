package store

import (
	"math"
	"reflect"
	"testing"

	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/producer"
	"example.com/tidemark/broker/internal/segment"
)

// widest returns a T whose every number has the most digits.
func widest[T any]() (value T) {
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch {
		case v.CanInt() && v.CanSet():
			v.SetInt(math.MinInt64 >> (64 - v.Type().Bits()))
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		}
	}
	fill(reflect.ValueOf(&value).Elem())
	return value
}

// The space that is kept for a full disk rests on this estimate.
func TestADocumentIsNeverLargerThanItsEstimate(t *testing.T) {
	for name, grow := range map[string]func(*partitionDocument, int64){
		"segments": func(d *partitionDocument, _ int64) { d.Segments = append(d.Segments, widest[segment.Info]()) },
		"graces": func(d *partitionDocument, _ int64) {
			d.Compaction.Graces = append(d.Compaction.Graces, widest[grace]())
		},
		"open": func(d *partitionDocument, id int64) { d.Producers.Open[id] = math.MinInt64 },
		"aborted": func(d *partitionDocument, _ int64) {
			d.Producers.Aborted = append(d.Producers.Aborted, widest[producer.Aborted]())
		},
		"producers": func(d *partitionDocument, id int64) {
			p, w := widest[producer.Producer](), widest[producer.Written]()
			p.Recent = []producer.Written{w, w, w, w, w}
			d.Producers.Producers[id] = p
		},
	} {
		d := widest[partitionDocument]()
		d.Producers = producer.State{Producers: map[int64]producer.Producer{}, Open: map[int64]int64{}}
		for i := range int64(200) {
			grow(&d, math.MaxInt64-i)
			log := logState{segments: make([]*segment.Segment, len(d.Segments)), producers: d.Producers, compaction: d.Compaction}
			if size := put(manifest.Changes{}, d); size > log.maxDocumentSize() {
				t.Fatalf("with %d %s it has %d bytes, and the estimate is %d", i+1, name, size, log.maxDocumentSize())
			}
		}
	}
}
