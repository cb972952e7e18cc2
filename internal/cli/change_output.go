package cli

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

// changeOutput shows the plans, and then either unapplied, or each outcome and finish.
type changeOutput interface {
	show([]*change.Plan, []change.LeftOut) error
	unapplied(plans []*change.Plan, refused bool) error
	outcome(change.Applied) error
	finish() error
}

func (c *changeFlags) newChangeOutput() changeOutput {
	if c.json() {
		return &changeJSON{w: c.app.Stdout, client: c.clientFlags}
	}
	return &changeText{changeFlags: c, screen: c.app.screen(c.app.Stdout)}
}

// changeText prints as it goes, so that the plan is on screen before any write.
type changeText struct {
	*changeFlags
	screen screen
	// changed counts the groups of the batch on which there is something to undo.
	batch, changed int
}

func (t *changeText) show(plans []*change.Plan, _ []change.LeftOut) error {
	for _, p := range plans {
		if err := t.plan(p); err != nil {
			return err
		}
	}
	return nil
}

func (t *changeText) plan(p *change.Plan) error {
	r := p.Report(nil, nil)
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s\n\n", t.screen.paint(bold, text.Safe(fmt.Sprintf("Plan for group %s: %s %s", r.Subject(), r.Action, r.Summary))))
	if p.Skipped() != nil {
		out.WriteString(t.skippedRecord(p.Skipped()).Text(t.app.Now()))
		out.WriteString("\n")
	}
	if len(r.Partitions) > 0 {
		if err := planTable(r).Write(&out); err != nil {
			return err
		}
		out.WriteString("\n")
	}
	for _, remark := range planRemarks(r) {
		t.screen.paragraph(&out, "", remark)
	}
	// Otherwise they are the reason for the refusal, and printed as that.
	if p.Request().Force {
		for _, risk := range r.Risks {
			t.screen.paragraph(&out, "", "Accepted with --force: "+risk+".")
		}
	}
	_, err := fmt.Fprintf(t.app.Stdout, "%s\n\n", bytes.TrimRight(out.Bytes(), "\n"))
	return err
}

func planTable(r change.Report) *text.Table {
	if r.Partitions[0].Translated != nil {
		return migrationTable(r)
	}
	columns := []string{"PARTITION", "OLD", "RECORD THERE", "NEW", "RECORD THERE", "EFFECT"}
	if r.AsOf != nil {
		columns = append(columns, "COMMITTED")
	}
	table := text.NewTable(columns...).AlignRight("OLD", "NEW")
	for _, p := range r.Partitions {
		cells := []string{p.Name(), numberCell(p.OldOffset), recordCell(p, p.OldOffset, p.OldTime),
			numberCell(p.NewOffset), recordCell(p, p.NewOffset, p.NewTime), effectCell(p)}
		if r.AsOf != nil {
			cells = append(cells, present.CommitAge(r.AsOf.Time, p.CommittedAt))
		}
		table.Add(cells...)
	}
	return table
}

func recordCell(p change.PartitionReport, offset *int64, at *time.Time) string {
	switch {
	case at != nil:
		return at.Format(time.RFC3339)
	case offset == nil || p.LogStart == nil:
	case *offset < *p.LogStart:
		return "(deleted)"
	case *offset == *p.HighWatermark:
		return "(the end)"
	case *offset > *p.HighWatermark:
		return "(past the end)"
	}
	return text.Unknown
}

func effectCell(p change.PartitionReport) string {
	switch {
	case p.NewOffset == nil:
		return "no commit"
	case p.LogStart == nil:
		return text.Unknown
	case p.OldOffset == nil:
		return text.Count(max(0, *p.HighWatermark-max(*p.NewOffset, *p.LogStart))) + " to read"
	case *p.Replayed > 0:
		return "replays " + text.Count(*p.Replayed)
	case *p.Skipped > 0:
		return "skips " + text.Count(*p.Skipped)
	}
	return "none"
}

// planRemarks are the sentences under a plan's table.
func planRemarks(r change.Report) []string {
	var remarks []string
	var notes tally
	for _, p := range r.Partitions {
		for _, note := range p.Notes {
			notes.add(note, p.Name())
		}
	}
	for note, partitions := range notes.all() {
		remarks = append(remarks, strings.Join(partitions, ", ")+": "+note+".")
	}
	if r.Replayed != nil && len(r.Partitions) > 1 {
		remarks = append(remarks, planTotal(r))
	}
	if r.CreatesGroup {
		remarks = append(remarks, "The group does not exist: this creates the group.")
	}
	if r.DeletesGroup {
		remarks = append(remarks, "This deletes the group.")
	}
	return append(remarks, r.Notes...)
}

func planTotal(r change.Report) string {
	total := fmt.Sprintf("In all, this replays %s and skips %s", text.Plural(*r.Replayed, "offset"), text.Count(*r.Skipped))
	unknown := 0
	for _, p := range r.Partitions {
		if p.Replayed == nil {
			unknown++
		}
	}
	if unknown > 0 {
		total += ", apart from " + text.Plural(unknown, "partition") + " where that is not known"
	}
	return total + "."
}

func (t *changeText) unapplied(plans []*change.Plan, refused bool) error {
	if refused || len(plans) == 0 {
		return nil
	}
	// Name what the next run would otherwise choose afresh.
	flags := "--execute"
	switch action := plans[0].Request().Action.(type) {
	case change.Skip:
		flags = fmt.Sprintf("--offset %d --execute", *action.Offset)
	case change.AsOf:
		flags = fmt.Sprintf("--as-of %s --execute", timeline.Stamp(action.Past.Time))
	case change.Undo:
		if !t.cmd.Flags().Changed("batch") {
			flags = fmt.Sprintf("--id %d --execute", action.ID)
		}
	}
	_, err := fmt.Fprintf(t.app.Stdout, "Nothing was changed. To apply this, run it again with %s.\n", flags)
	return err
}

func (t *changeText) count(result *change.Result) {
	if result != nil && result.Changed {
		t.batch, t.changed = result.Batch, t.changed+1
	}
}

func (t *changeText) outcome(a change.Applied) error {
	p, result, err := a.Plan, a.Result, a.Err
	if t.count(result); result == nil {
		return nil
	}
	var out bytes.Buffer
	r := p.Report(result, err)
	if err == nil {
		fmt.Fprintf(&out, "%s change %d to group %s was applied and read back.\n", t.screen.paint(green, "Done:"), result.ID, text.Safe(r.Group))
	} else if len(r.Partitions) > 0 {
		fmt.Fprintf(&out, "%s change %d to group %s ended as follows.\n\n", t.screen.paint(red, "Not done:"), result.ID, text.Safe(r.Group))
		if err := outcomeTable(r).Write(&out); err != nil {
			return err
		}
		out.WriteString("\n")
	}
	switch _, undoes := p.Request().Action.(change.Undo); {
	case err == nil && undoes:
	case err == nil && !result.Changed:
		out.WriteString("The offsets were already so, and an undo passes over this change.\n")
	case result.Changed:
		out.WriteString("To take it back:\n")
		t.screen.command(&out, "  ", t.suggest("group undo", []string{r.Group}, "--id", strconv.Itoa(result.ID)))
	}
	_, err = out.WriteTo(t.app.Stdout)
	return err
}

func outcomeTable(r change.Report) *text.Table {
	table := text.NewTable("PARTITION", "OLD", "NEW", "OUTCOME", "CAUSE").AlignRight("OLD", "NEW")
	for _, p := range r.Partitions {
		cause := ""
		if p.Error != nil {
			cause = *p.Error
		}
		table.Add(p.Name(), numberCell(p.OldOffset), numberCell(p.NewOffset), string(p.Status), cause)
	}
	return table
}

func (t *changeText) finish() error {
	if t.changed < 2 {
		return nil
	}
	return t.suggestBatchUndo()
}

func (t *changeText) suggestBatchUndo() error {
	out := bytes.NewBufferString("To take it all back:\n")
	t.screen.command(out, "  ", t.suggest("group undo", nil, "--batch", strconv.Itoa(t.batch)))
	_, err := out.WriteTo(t.app.Stdout)
	return err
}
