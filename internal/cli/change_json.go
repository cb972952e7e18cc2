package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/present"
)

// changeJSON is one document, written at the end.
type changeJSON struct {
	w       io.Writer
	client  *clientFlags
	changes []change.Applied
	leftOut []change.LeftOut
}

type changesView struct {
	Changes []changeView     `json:"changes"`
	LeftOut []change.LeftOut `json:"left_out,omitempty"`
}

type changeView struct {
	change.Report
	Record *present.Record `json:"record,omitempty"`
}

func (j *changeJSON) show(_ []*change.Plan, leftOut []change.LeftOut) error {
	j.leftOut = leftOut
	return nil
}

func (j *changeJSON) view(a change.Applied) changeView {
	view := changeView{Report: a.Plan.Report(a.Result, a.Err)}
	if a.Plan.Skipped() != nil {
		view.Record = new(j.client.skippedRecord(a.Plan.Skipped()))
	}
	return view
}

func (j *changeJSON) unapplied(plans []*change.Plan, _ bool) error {
	for _, p := range plans {
		j.changes = append(j.changes, change.Applied{Plan: p, Err: p.Refusal()})
	}
	return j.finish()
}

func (j *changeJSON) outcome(a change.Applied) error {
	j.changes = append(j.changes, a)
	return nil
}

// finish encodes a few changes at a time, since a hundred thousand partitions make 70 MB of JSON.
func (j *changeJSON) finish() error {
	whole := changesView{Changes: []changeView{}, LeftOut: j.leftOut}
	if len(j.changes) < 2 {
		for _, a := range j.changes {
			whole.Changes = append(whole.Changes, j.view(a))
		}
		return writeJSON(j.w, whole)
	}
	var frame bytes.Buffer
	if err := writeJSON(&frame, whole); err != nil {
		return err
	}
	head, tail, _ := bytes.Cut(frame.Bytes(), []byte("[]"))
	out, opening := bufio.NewWriter(j.w), string(head)+"["
	var encoded [4]bytes.Buffer
	for some := range slices.Chunk(j.changes, len(encoded)) {
		var encoders errgroup.Group
		for i, a := range some {
			encoded[i].Reset()
			encoders.Go(func() error { return encodeJSON(&encoded[i], j.view(a), "    ", "  ") })
		}
		if err := encoders.Wait(); err != nil {
			return err
		}
		for i := range some {
			fmt.Fprintf(out, "%s\n    ", opening)
			_, _ = out.Write(bytes.TrimSpace(encoded[i].Bytes())) // Flush reports a failure.
			opening = ","
		}
	}
	fmt.Fprintf(out, "\n  ]%s", tail)
	return out.Flush()
}
