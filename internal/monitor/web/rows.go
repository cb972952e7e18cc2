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
// It embeds nothing, as templates are also slow to find the fields of embedded structs.
type groupRow struct {
	ID, Link, Name, Verdict string
	TimeLag, Unread         string
	Tone                    present.Tone
	// Tag stands beside the name, and Remark below it. Both may be empty.
	Tag, Remark string
	// Spark is for the front page.
	Spark template.HTML
	// Worst is for a topic's page, and nil if no partition is known.
	Worst *lag.Row
}

// groupRow needs the group's rows.
func (s *site) groupRow(g *lag.Group, cluster string) groupRow {
	totals := present.Page.Totals(*g)
	return groupRow{
		TimeLag: totals.TimeLag, Unread: totals.Unread,
		ID: key(cluster, g.Name), Link: s.link("/group", "cluster", cluster, "name", g.Name),
		Name: cmp.Or(text.Safe(g.Name), "(no name)"), Verdict: words(g.Verdict), Tone: present.ToneOf(g.Verdict),
	}
}

// listedRows are those of the front page.
func (s *site) listedRows(groups []listedGroup) []groupRow {
	var buffer lag.RowBuffer
	rows := make([]groupRow, len(groups))
	for i, g := range groups {
		whole := g.Group.Group
		whole.Rows = g.RowsIn(&buffer)
		rows[i] = s.groupRow(&whole, g.Cluster)
		rows[i].Spark = sparkline(g.Spark).Paths()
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
func (s *site) readerRow(g *monitor.Group, topic string) groupRow {
	part := g.OnTopic(topic)
	row := s.groupRow(&part, s.key())
	row.Worst = part.Worst()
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
