package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/text"
)

// changeSummary shows many plans as one, with a row for each group. Only what goes wrong is shown in full.
type changeSummary struct {
	*changeText
	title       string // if the plans do not share their summary
	total, done int
}

func (c *changeFlags) newSummaryOutput(title string) changeOutput {
	out := c.newChangeOutput()
	if full, ok := out.(*changeText); ok {
		return &changeSummary{changeText: full, title: title}
	}
	return out
}

func (s *changeSummary) show(plans []*change.Plan, leftOut []change.LeftOut) error {
	var out bytes.Buffer
	if s.total = len(plans); s.total == 0 {
		out.WriteString("No group is left to change.\n")
	} else if err := s.writePlans(&out, plans); err != nil {
		return err
	}
	var reasons tally
	for _, l := range leftOut {
		reasons.add(l.Reason, l.Group)
	}
	for reason, groups := range reasons.all() {
		s.screen.paragraph(&out, "", fmt.Sprintf("Left out %s (%s): %s.", text.Plural(len(groups), "group"), text.Some(groups), reason))
	}
	_, err := fmt.Fprintf(s.app.Stdout, "%s\n\n", bytes.TrimRight(out.Bytes(), "\n"))
	return err
}

func (s *changeSummary) writePlans(out *bytes.Buffer, plans []*change.Plan) error {
	reports := make([]change.Report, len(plans))
	for i, p := range plans {
		reports[i] = p.Report(nil, nil)
	}
	all := sumReports(reports)
	all.Group = text.Plural(len(plans), "group")
	fmt.Fprintf(out, "%s\n\n", s.screen.paint(bold, text.Safe(fmt.Sprintf("Plan for %s: %s", all.Subject(), cmp.Or(s.title, all.Action+" "+all.Summary)))))
	if err := summaryTable(reports, s.app.Now()).Write(out); err != nil {
		return err
	}
	out.WriteString("\n")
	if all.Replayed != nil {
		s.screen.paragraph(out, "", planTotal(all))
	}
	for remark, groups := range s.remarks(reports).all() {
		if len(groups) < len(plans) {
			remark = text.Some(groups) + ": " + remark
		} else if len(plans) > 1 {
			remark = "Each: " + remark
		}
		s.screen.paragraph(out, "", remark)
	}
	return nil
}

// sumReports returns the first report with the partitions and the totals of all.
func sumReports(reports []change.Report) change.Report {
	all := reports[0]
	all.Partitions = nil
	var replayed, skipped int64
	for _, r := range reports {
		all.Partitions = append(all.Partitions, r.Partitions...)
		if r.Replayed != nil {
			replayed, skipped = replayed+*r.Replayed, skipped+*r.Skipped
			all.Replayed, all.Skipped = &replayed, &skipped
		}
	}
	return all
}

func (s *changeSummary) remarks(reports []change.Report) (remarks tally) {
	for _, r := range reports {
		for _, p := range r.Partitions {
			for _, note := range p.Notes {
				remarks.add(p.Name()+": "+note+".", r.Group)
			}
		}
		for _, note := range r.Notes {
			remarks.add(note, r.Group)
		}
		if s.force { // Otherwise they are the reason for the refusal, and printed as that.
			for _, risk := range r.Risks {
				remarks.add("Accepted with --force: "+risk+".", r.Group)
			}
		}
	}
	return remarks
}

func summaryTable(reports []change.Report, now time.Time) *text.Table {
	headings := []string{"GROUP", "PARTITIONS", "EFFECT"}
	if reports[0].IdleSince != nil {
		headings = append(headings, "LAST ACTIVE")
	}
	table := text.NewTable(headings...).AlignRight("PARTITIONS")
	for _, r := range reports {
		table.Add([]string{r.Group, strconv.Itoa(len(r.Partitions)), groupEffect(r), agoCell(r.IdleSince, now)}[:len(headings)]...)
	}
	return table
}

func groupEffect(r change.Report) string {
	switch {
	case len(r.Partitions) > 0 && r.Partitions[0].Translated != nil:
		return migrationEffect(r)
	case r.DeletesGroup:
		return "deletes the group"
	case r.CreatesGroup:
		return "creates the group"
	}
	var effects []string
	if r.Replayed != nil && *r.Replayed > 0 {
		effects = append(effects, "replays "+text.Count(*r.Replayed))
	}
	if r.Skipped != nil && *r.Skipped > 0 {
		effects = append(effects, "skips "+text.Count(*r.Skipped))
	}
	var others tally
	for _, p := range r.Partitions {
		switch {
		case p.NewOffset == nil:
			others.add("removes", p.Name())
		case p.OldOffset == nil:
			others.add("adds", p.Name())
		case p.Replayed == nil:
			others.add("moves", p.Name())
		}
	}
	for verb, partitions := range others.all() {
		effects = append(effects, verb+" "+text.Plural(len(partitions), "commit"))
	}
	return cmp.Or(strings.Join(effects, ", "), "none")
}

func (s *changeSummary) outcome(a change.Applied) error {
	if a.Err != nil {
		return s.changeText.outcome(a)
	}
	s.count(a.Result)
	s.done++
	return nil
}

func (s *changeSummary) finish() error {
	line := fmt.Sprintf("%s %s applied and read back.\n", s.screen.paint(green, "Done:"), text.Plural(s.done, "change"))
	if s.done < s.total {
		line = fmt.Sprintf("%s %s of %s applied and read back.\n", s.screen.paint(red, "Not done:"), text.Count(int64(s.done)), text.Plural(s.total, "change"))
	}
	if _, err := fmt.Fprint(s.app.Stdout, line); err != nil || s.changed == 0 {
		return err
	}
	return s.suggestBatchUndo()
}

// tally collects the names that each remark is about, in the order in which they came.
type tally struct {
	remarks []string
	names   map[string][]string
}

func (t *tally) add(remark, name string) {
	if t.names == nil {
		t.names = map[string][]string{}
	}
	if t.names[remark] == nil {
		t.remarks = append(t.remarks, remark)
	}
	t.names[remark] = append(t.names[remark], name)
}

func (t tally) all() iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, remark := range t.remarks {
			if !yield(remark, t.names[remark]) {
				return
			}
		}
	}
}
