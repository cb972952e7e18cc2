package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"example.com/tidemark/internal/lag/find"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

// findOutput prints each match as it is given, in JSON too, so that many take no memory.
type findOutput struct {
	*clientFlags
	search  *find.Search
	started bool
}

type foundRecord struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	present.Record
	PassedBy   []string `json:"passed_by"`
	PendingFor []string `json:"pending_for"`
}

// searchedReport follows the records in the JSON.
type searchedReport struct {
	Complete   bool                `json:"complete"`
	Records    int64               `json:"records"`
	Bytes      int64               `json:"bytes"`
	Undecoded  int64               `json:"undecoded"`
	Partitions []searchedPartition `json:"partitions"`
	Notes      []string            `json:"notes"`
}

// searchedPartition was searched from From up to Next. Its offsets are null if they could not be read.
type searchedPartition struct {
	Partition int32  `json:"partition"`
	From      *int64 `json:"from"`
	Next      *int64 `json:"next"`
	Until     *int64 `json:"until"`
	Records   int64  `json:"records"`
}

func (o *findOutput) match(ctx context.Context, m find.Match) error {
	view := present.NewRecord(m.Record).Decoded(ctx, o.search.Decoder)
	var out bytes.Buffer
	if o.json() {
		if o.started {
			out.WriteString(",\n")
		} else {
			out.WriteString("{\"records\": [\n")
		}
		if err := writeJSONLine(&out, foundRecord{m.Record.Topic, m.Record.Partition, view, m.PassedBy, m.PendingFor}); err != nil {
			return err
		}
		out.Truncate(out.Len() - 1)
	} else {
		names := func(groups []string) string { return cmp.Or(text.Safe(strings.Join(groups, ", ")), "(none)") }
		text.WriteField(&out, "Partition", text.Safe(fmt.Sprintf("%s:%d", m.Record.Topic, m.Record.Partition)))
		out.WriteString(view.Text(o.app.Now()))
		text.WriteField(&out, "Passed by", names(m.PassedBy))
		text.WriteField(&out, "Pending", names(m.PendingFor))
		out.WriteString("\n")
	}
	o.started = true
	_, err := out.WriteTo(o.app.Stdout)
	return err
}

func (o *findOutput) report(outcome find.Outcome) searchedReport {
	r := searchedReport{Complete: outcome.Complete(), Undecoded: outcome.Undecoded, Notes: append([]string{}, timesAsRead(o.search.Selection)...)}
	for _, p := range outcome.Partitions {
		row := searchedPartition{Partition: p.Partition.ID, Records: p.Records}
		if p.Known {
			row.From, row.Next, row.Until = &p.From, &p.Next, &p.Until
		}
		r.Partitions, r.Records, r.Bytes = append(r.Partitions, row), r.Records+p.Records, r.Bytes+p.Bytes
		for _, note := range p.Notes {
			r.Notes = append(r.Notes, fmt.Sprintf("%s: %s.", p.Partition, note))
		}
	}
	if onlyBytes := "Searched as bytes only: " + text.Plural(outcome.Undecoded, "record"); outcome.Cause != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("%s that did not decode. For one of them, %v.", onlyBytes, outcome.Cause))
	} else if outcome.Undecoded > 0 {
		r.Notes = append(r.Notes, onlyBytes+" with a schema id. Give --schema-registry to search them decoded.")
	}
	return r
}

func (o *findOutput) summary(outcome find.Outcome, failures []error) error {
	r := o.report(outcome)
	var out bytes.Buffer
	if o.json() {
		if !o.started {
			out.WriteString(`{"records": [`)
		}
		var rest bytes.Buffer
		if err := writeJSONLine(&rest, struct {
			Searched searchedReport `json:"searched"`
			Errors   []string       `json:"errors"`
		}{r, errorTexts(failures)}); err != nil {
			return err
		}
		fmt.Fprintf(&out, "\n], %s", rest.Bytes()[len("{"):])
	} else if err := o.writeSummary(&out, outcome, r); err != nil {
		return err
	}
	_, err := out.WriteTo(o.app.Stdout)
	return err
}

func (o *findOutput) writeSummary(out *bytes.Buffer, outcome find.Outcome, r searchedReport) error {
	screen := o.app.screen(o.app.Stdout)
	table := text.NewTable("PARTITION", "FROM", "UNTIL", "RECORDS", "NOT SEARCHED").AlignRight("FROM", "UNTIL", "RECORDS")
	for i, p := range r.Partitions {
		rest := "none"
		if p.Next == nil {
			rest = "all"
		} else if *p.Next < *p.Until {
			rest = fmt.Sprintf("%d to %d", *p.Next, *p.Until-1)
		}
		table.Add(outcome.Partitions[i].Partition.String(), numberCell(p.From), numberCell(p.Next), text.Count(p.Records), rest)
	}
	if err := table.Write(out); err != nil {
		return err
	}
	out.WriteString("\n")
	for _, note := range r.Notes {
		screen.paragraph(out, "", note)
	}
	extent := "the whole range"
	if !r.Complete {
		extent = "only part of the range"
	}
	screen.paragraph(out, "", fmt.Sprintf("Found %s among %s (%s): %s.", text.Count(outcome.Matches), text.Plural(r.Records, "record"), text.Bytes(r.Bytes), extent))
	return nil
}
