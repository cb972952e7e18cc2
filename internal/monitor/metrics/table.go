package metrics

import (
	"math"
	"slices"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
)

// table holds the families that come from rows. The format wants each family in
// one piece, so one pass over the groups collects the values, and each family is
// then written from its column.
type table struct {
	groups, topics, rows []column
}

// column is a family with a series for each row, or for each run of rows.
type column struct {
	family
	labels labeller
	value  func(*lag.Row) float64
	// fold joins the known values of a topic's or a group's rows.
	fold   func(a, b float64) float64
	values []float64
	// spoils, if set, finds a row without which there is to be no total.
	spoils func(lag.Row) bool
}

// labeller writes the labels under the names that one dialect uses.
type labeller struct {
	group  func(labels []byte, name string) []byte
	member bool
}

func sum(a, b float64) float64 { return a + b }

// run is one group's rows on one topic.
type run struct {
	group      *monitor.Group
	topic      string
	partitions []int32
	owners     []owner // nil unless they are labels
}

type owner struct{ id, clientID, host *string }

func (x *scrape) table(t table) {
	if x.TotalsOnly {
		t.rows = nil
	}
	runs := t.collect(x.snapshot.Groups)
	var labels []byte
	for _, c := range t.groups {
		x.begin(c.family)
		for i, g := range x.snapshot.Groups {
			labels = c.labels.group(labels[:0], g.Name)
			x.series(labels, c.values[i])
		}
	}
	for _, c := range t.topics {
		x.begin(c.family)
		for i, r := range runs {
			labels = appendLabel(c.labels.group(labels[:0], r.group.Name), "topic", r.topic)
			x.series(labels, c.values[i])
		}
	}
	for _, c := range t.rows {
		x.rowFamily(c, runs)
	}
}

func (t *table) collect(groups []*monitor.Group) (runs []run) {
	total, owners := 0, false
	for _, g := range groups {
		total += g.Partitions
	}
	for i := range t.rows {
		t.rows[i].values, owners = make([]float64, 0, total), owners || t.rows[i].labels.member
	}
	var buffer lag.RowBuffer
	for _, g := range groups {
		rows := g.RowsIn(&buffer)
		addFolded(t.groups, rows)
		for len(rows) > 0 {
			n := 1
			for n < len(rows) && rows[n].Topic == rows[0].Topic {
				n++
			}
			addFolded(t.topics, rows[:n])
			runs, rows = append(runs, t.addRows(g, rows[:n], owners)), rows[n:]
		}
	}
	return runs
}

func addFolded(columns []column, rows []lag.Row) {
	for i := range columns {
		c, total := &columns[i], unknown
		for j := range rows {
			if v := c.value(&rows[j]); math.IsNaN(total) {
				total = v
			} else if !math.IsNaN(v) {
				total = c.fold(total, v)
			}
		}
		if c.spoils != nil && slices.ContainsFunc(rows, c.spoils) {
			total = unknown
		}
		c.values = append(c.values, total)
	}
}

func (t *table) addRows(g *monitor.Group, rows []lag.Row, owners bool) run {
	r := run{group: g, topic: rows[0].Topic, partitions: make([]int32, len(rows))}
	for i := range rows {
		row := &rows[i]
		r.partitions[i] = row.Partition
		if owners {
			r.owners = append(r.owners, owner{row.MemberID, row.ClientID, row.Host})
		}
		for j := range t.rows {
			t.rows[j].values = append(t.rows[j].values, t.rows[j].value(row))
		}
	}
	return r
}

func (x *scrape) rowFamily(c column, runs []run) {
	x.begin(c.family)
	var labels []byte
	for _, r := range runs {
		labels = appendLabel(c.labels.group(labels[:0], r.group.Name), "topic", r.topic)
		shared := len(labels)
		for i, id := range r.partitions {
			labels = appendPartition(labels[:shared], id)
			if c.labels.member {
				labels = r.owners[i].appendTo(labels)
			}
			x.series(labels, c.values[i])
		}
		c.values = c.values[len(r.partitions):]
	}
}

// appendTo labels a missing owner "unknown", as kafka-lag-exporter does.
func (o owner) appendTo(labels []byte) []byte {
	if o.id == nil {
		return append(labels, `,member_host="unknown",consumer_id="unknown",client_id="unknown"`...)
	}
	return appendLabel(appendLabel(appendLabel(labels, "member_host", *o.host), "consumer_id", *o.id), "client_id", *o.clientID)
}
