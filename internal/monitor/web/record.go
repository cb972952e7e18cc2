package web

import (
	"context"
	"net/http"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/present"
)

// recordView is the page of the record that a group would read next.
type recordView struct {
	Name, Record string
	Offset       int64 // of the record
	Partition    cluster.Partition
	collect.Next
	Note        *string
	AllowWrites bool
}

func (s *site) recordPage(r *http.Request) (view, error) {
	if !s.ShowRecords {
		return view{}, problem(http.StatusForbidden, "Records are not shown", "Start the monitor with --show-records, or use tidemark group peek.")
	}
	if _, err := s.visitor(r); err != nil {
		return view{}, err
	}
	v := recordView{Name: r.Form.Get("name"), AllowWrites: s.AllowWrites}
	var err error
	if v.Partition, err = parsePartition(r.Form.Get("partition")); err != nil {
		return view{}, err
	}
	err = s.WithEngine(r.Context(), func(engine *change.Engine) (err error) {
		v.Next, err = collect.Peek(r.Context(), engine.Cluster, v.Name, v.Partition)
		return err
	})
	v.Record, v.Note = s.showRecord(r.Context(), v.Next.Record), present.PeekNote(v.Next)
	if v.Next.Record != nil {
		v.Offset = v.Next.Record.Offset
	}
	return view{template: "record.html", title: "Next record of " + v.Name, data: v}, err
}

// showRecord returns nothing unless records may be shown.
func (s *site) showRecord(ctx context.Context, record *kgo.Record) string {
	if record == nil || !s.ShowRecords {
		return ""
	}
	return present.NewRecord(record).DecodedInTime(ctx, s.Decoder).Text(s.Now())
}

func parsePartition(name string) (cluster.Partition, error) {
	p, ok := cluster.ParsePartition(name)
	if !ok {
		return cluster.Partition{}, badInput("Name one partition, as in orders:0.")
	}
	return p, nil
}

func badInput(details string) error { return problem(http.StatusBadRequest, "Check the form", details) }
