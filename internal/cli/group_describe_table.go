package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

func writeDescriptions(w io.Writer, screen screen, groups []lag.Group, now time.Time) error {
	out := bufio.NewWriter(w)
	for i := range groups {
		g := &groups[i]
		if i > 0 {
			fmt.Fprintln(out)
		}
		writeVerdict(out, screen, g)
		for _, fact := range groupFacts(g, now) {
			screen.paragraph(out, "  ", fact)
		}
		if len(g.Rows) > 0 {
			fmt.Fprintln(out)
			if err := partitionTable(g, screen).Write(out); err != nil {
				return err
			}
		}
		writeRowErrors(out, screen, g.Rows)
		writeMembers(out, screen, g.Members)
	}
	return out.Flush()
}

func groupFacts(g *lag.Group, now time.Time) []string {
	var facts []string
	if g.Members != nil && g.Type != nil && g.State != nil {
		facts = append(facts, fmt.Sprintf("Type %s, state %s, %s.", *g.Type, *g.State, text.Plural(len(g.Members), "member")))
	}
	var firstLoss *time.Time
	for i := range g.Rows {
		if at := g.Rows[i].LossAt; at != nil && (firstLoss == nil || at.Before(*firstLoss)) {
			firstLoss = at
		}
	}
	deadline := func(what string, at *time.Time) {
		if at != nil {
			facts = append(facts, fmt.Sprintf("%s %s (%s).", what, lag.Deadline(at.Sub(now)), at.Format(time.RFC3339)))
		}
	}
	deadline("Unread records may be deleted", firstLoss)
	deadline("Commits may expire", g.OffsetsExpireAt)
	return slices.Concat(facts, present.Habits(g, now), present.PolicyFacts(&g.Policy))
}

// partitionTable names owners by their number in the list of members, whose ids
// are too long for a row. It leaves out the columns that would be empty.
func partitionTable(g *lag.Group, screen screen) *text.Table {
	owners := map[string]string{}
	for i, m := range g.Members {
		owners[m.ID] = memberNumber(i)
	}
	hasLoss, hasMembers := g.Lost != nil && *g.Lost > 0, len(g.Members) > 0
	columns := func(cells ...string) []string {
		if !hasMembers {
			cells = slices.Delete(cells, 7, 8)
		}
		if !hasLoss {
			cells = slices.Delete(cells, 5, 6)
		}
		return cells
	}
	headings := columns("PARTITION", "COMMITTED", "LOG END", "LAG", "UNREAD", "LOST", "TIME LAG", "OWNER", "VERDICT")
	table := text.NewTable(headings...).AlignRight(headings[1 : len(headings)-1]...)
	cell := present.Terminal
	for i := range g.Rows {
		r := &g.Rows[i]
		owner := text.Unknown
		if r.MemberID != nil {
			owner = owners[*r.MemberID]
		}
		table.Add(columns(present.RowName(r), numberCell(r.Committed), numberCell(r.HighWatermark), cell.Count(r.Lag),
			cell.Unread(r.Unread, r.UnreadExact), cell.Count(r.Lost), cell.TimeLag(r.TimeLag, r.TimeLagExact), owner, r.Verdict.String())...)
	}
	table.Paint = func(row, column int, cell string) string {
		if row >= 0 && column == len(headings)-1 {
			return screen.paint(verdictColour(g.Rows[row].Verdict), cell)
		}
		return cell
	}
	return table
}

func memberNumber(index int) string { return "#" + strconv.Itoa(index+1) }

// writeRowErrors prints each cause once, with the partitions that share it.
func writeRowErrors(w io.Writer, screen screen, rows []lag.Row) {
	var causes []string
	names := map[string][]string{}
	for i := range rows {
		if cause := rows[i].Error; cause != nil {
			if names[*cause] == nil {
				causes = append(causes, *cause)
			}
			names[*cause] = append(names[*cause], present.RowName(&rows[i]))
		}
	}
	for _, cause := range causes {
		fmt.Fprintln(w)
		screen.paragraph(w, "", strings.Join(names[cause], ", ")+": "+cause)
	}
}

func writeMembers(w io.Writer, screen screen, members []lag.Member) {
	if len(members) > 0 {
		fmt.Fprintln(w)
	}
	for i, m := range members {
		who := fmt.Sprintf("client %s, host %s", m.ClientID, m.Host)
		if m.InstanceID != nil {
			who += ", instance " + *m.InstanceID
		}
		owned := 0
		for _, a := range m.Assignment {
			owned += len(a.Partitions)
		}
		if m.Assignment != nil {
			who += ", " + text.Plural(owned, "partition")
		}
		fmt.Fprintf(w, "%-3s %s\n", memberNumber(i), text.Safe(m.ID))
		screen.paragraph(w, "    ", who)
	}
}
