package web

import (
	"cmp"
	"fmt"
	"html/template"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

// groupRow is a group's cells in a long list. A template would take twice as long to work them out.
type groupRow struct {
	present.Totals
	ID, Link, Name, Verdict string
	Tone                    present.Tone
	// Tag stands beside the name, and Remark below it. Both may be empty.
	Tag, Remark string
}

// groupRow needs the group's rows.
func (s *site) groupRow(g *lag.Group, cluster string) groupRow {
	return groupRow{
		Totals: present.Page.Totals(*g), ID: key(cluster, g.Name), Link: s.link("/group", "cluster", cluster, "name", g.Name),
		Name: cmp.Or(text.Safe(g.Name), "(no name)"), Verdict: words(g.Verdict), Tone: present.ToneOf(g.Verdict),
	}
}

// listedRow is a row of the front page.
type listedRow struct {
	groupRow
	Spark template.HTML
}

func (s *site) listedRows(groups []listedGroup) []listedRow {
	var buffer lag.RowBuffer
	rows := make([]listedRow, len(groups))
	for i, g := range groups {
		whole := g.Group.Group
		whole.Rows = g.RowsIn(&buffer)
		rows[i] = listedRow{s.groupRow(&whole, g.Cluster), sparkline(g.Spark).Paths()}
		if g.Cluster != s.key() {
			rows[i].Tag = text.Safe(g.Cluster)
		}
		if g.Verdict != lag.OK {
			rows[i].Remark = text.Safe(g.Reason)
		}
	}
	return rows
}

// readerRow is a row of a topic's page.
type readerRow struct {
	groupRow
	Worst *lag.Row // nil if no partition is known
}

func (s *site) readerRow(g *monitor.Group, topic string) readerRow {
	part := g.OnTopic(topic)
	row := readerRow{s.groupRow(&part, s.key()), part.Worst()}
	if g.Ignored {
		row.Tag = "ignored"
	}
	if row.Worst != nil {
		row.Remark = fmt.Sprint("partition ", row.Worst.Partition)
	}
	if len(part.Rows) > 1 {
		row.Remark += ", the worst of " + text.Count(int64(len(part.Rows)))
	}
	return row
}
