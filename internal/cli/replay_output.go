package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"example.com/tidemark/internal/change/replay"
	"example.com/tidemark/internal/text"
)

// replayReport is the JSON of a replay. What only a run can tell is null in a plan.
type replayReport struct {
	Status        string            `json:"status"` // planned, refused, done or partial
	Cluster       string            `json:"cluster,omitempty"`
	Topic         string            `json:"topic"`
	Records       int64             `json:"records"`
	Bytes         int64             `json:"bytes"`
	AlreadyCopied int64             `json:"already_copied"`
	Lost          int64             `json:"lost"`
	Partitions    []replayPartition `json:"partitions"`
	Targets       []replayTarget    `json:"targets"`
	Notes         []string          `json:"notes"`
	Copied        *int64            `json:"copied"`
	Unconfirmed   *int64            `json:"unconfirmed"`
	Repeated      *int64            `json:"repeated"`
	Resume        *string           `json:"resume"`
	Error         *string           `json:"error"`
}

type replayPartition struct {
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	Until     int64  `json:"until"`
	Records   int64  `json:"records"`
	Copied    *int64 `json:"copied"`
	Next      *int64 `json:"next"`
}

type replayTarget struct {
	Topic   string   `json:"topic"`
	Records int64    `json:"records"`
	ByKey   bool     `json:"by_key"`
	Groups  []string `json:"groups"`
}

// replayOutput prints text as it goes, so that the plan is on screen before any write, and JSON at the end.
type replayOutput struct {
	*replayCommand
	plan   *replay.Plan
	report replayReport
	screen screen
}

func (r *replayCommand) newReplayOutput(p *replay.Plan, clusterName string) *replayOutput {
	report := replayReport{
		Status: "planned", Cluster: clusterName, Topic: r.request.Topic, Records: p.Records, Bytes: p.Bytes, AlreadyCopied: p.AlreadyCopied, Lost: p.Lost,
		Targets: []replayTarget{}, Notes: append(timesAsRead(r.request.Selection), p.Notes...),
	}
	for _, s := range p.Sources {
		report.Partitions = append(report.Partitions, replayPartition{Partition: s.Partition.ID, From: s.From, Until: s.Until, Records: s.Records})
	}
	for _, t := range p.Targets {
		report.Targets = append(report.Targets, replayTarget{t.Topic, t.Records, t.ByKey, t.Groups})
	}
	return &replayOutput{replayCommand: r, plan: p, report: report, screen: r.app.screen(r.app.Stdout)}
}

func (o *replayOutput) showPlan() error {
	if o.json() {
		return nil
	}
	var out bytes.Buffer
	title := "Plan"
	if o.report.Cluster != "" {
		title += " on cluster " + o.report.Cluster
	}
	title += fmt.Sprintf(": copy %s (%s) from %s to %s", text.Plural(o.plan.Records, "record"), text.Bytes(o.plan.Bytes),
		o.request.Topic, cmp.Or(o.request.ToTopic, "where they came from"))
	fmt.Fprintf(&out, "%s\n\n", o.screen.paint(bold, text.Safe(title)))
	table := text.NewTable("PARTITION", "FROM", "UNTIL", "RECORDS").AlignRight("FROM", "UNTIL", "RECORDS")
	for _, s := range o.plan.Sources {
		table.Add(s.Partition.String(), fmt.Sprint(s.From), fmt.Sprint(s.Until), text.Count(s.Records))
	}
	if err := table.Write(&out); err != nil {
		return err
	}
	out.WriteString("\n")
	if o.plan.AlreadyCopied > 0 {
		o.screen.paragraph(&out, "", "Left out, as already copied: "+text.Plural(o.plan.AlreadyCopied, "record")+".")
	}
	for _, t := range o.plan.Targets {
		o.screen.paragraph(&out, "", describeTarget(t))
	}
	for _, note := range o.report.Notes {
		o.screen.paragraph(&out, "", note)
	}
	_, err := fmt.Fprintln(o.app.Stdout, &out)
	return err
}

func describeTarget(t *replay.Target) string {
	placed := "each in the partition that it had"
	if t.ByKey {
		placed = "placed by key, since it has another number of partitions"
	}
	receivers := "Groups that will receive them: " + strings.Join(t.Groups, ", ") + "."
	if len(t.Groups) == 0 && t.GroupsComplete {
		receivers = "No group reads it now."
	} else if len(t.Groups) == 0 {
		receivers = "It is not known which groups read it."
	}
	return fmt.Sprintf("Topic %s gets %s, %s. %s", t.Topic, text.Plural(t.Records, "record"), placed, receivers)
}

func (o *replayOutput) unapplied(refusal error) error {
	if refusal != nil {
		o.report.Status, o.report.Error = "refused", new(refusal.Error())
	}
	if o.json() {
		return writeJSON(o.app.Stdout, o.report)
	}
	var out bytes.Buffer
	out.WriteString("Nothing was written.")
	if refusal != nil || o.plan.Records == 0 {
		out.WriteString("\n")
	} else {
		// The offsets are named, since a time or the end of the log would be chosen afresh.
		fixed := o.plan.Resumption()
		if o.request.Resume == "" {
			fixed.Resume = ""
		}
		out.WriteString(" To copy just these records, add --execute to:\n")
		o.screen.command(&out, "  ", o.commandFor(fixed))
	}
	_, err := out.WriteTo(o.app.Stdout)
	return err
}

func (o *replayOutput) outcome(result *replay.Result, failure error) error {
	r := &o.report
	r.Status, r.Copied, r.Unconfirmed, r.Repeated = "done", &result.Copied, &result.Unconfirmed, result.Repeated
	for i := range result.Sources {
		r.Partitions[i].Copied, r.Partitions[i].Next = &result.Sources[i].Records, &result.Sources[i].Next
	}
	if failure != nil {
		r.Status, r.Error, r.Resume = "partial", new(failure.Error()), new(o.commandFor(*result.Rest, "--execute"))
	}
	if o.json() {
		return writeJSON(o.app.Stdout, r)
	}
	var out bytes.Buffer
	if failure == nil {
		fmt.Fprintf(&out, "%s %s\n", o.screen.paint(green, "Done:"), o.doneSentence(result))
	} else if err := o.writeShortfall(&out, result); err != nil {
		return err
	}
	_, err := out.WriteTo(o.app.Stdout)
	return err
}

func (o *replayOutput) doneSentence(result *replay.Result) string {
	sentence := "copied " + text.Plural(result.Copied, "record") + "."
	if gone := o.plan.Records - result.Copied; gone > 0 {
		sentence += " Compaction removed " + text.Count(gone) + " more after the plan was made."
	}
	if o.plan.Lost > 0 && o.request.Resume != "" {
		sentence += " Deleted, and not known to have been copied before: " + text.Plural(o.plan.Lost, "offset") + "."
	} else if o.plan.Lost > 0 {
		sentence += " Not copied, since deleted: " + text.Plural(o.plan.Lost, "offset") + "."
	}
	if repeated := result.Repeated; repeated != nil && *repeated > 0 {
		sentence += " Written twice: " + text.Plural(*repeated, "record") + "."
	} else if repeated != nil && o.request.Resume != "" {
		sentence += " None was written twice."
	}
	return sentence
}

func (o *replayOutput) writeShortfall(out *bytes.Buffer, result *replay.Result) error {
	fmt.Fprintf(out, "%s copied %s of %s.", o.screen.paint(red, "Not done:"), text.Count(result.Copied), text.Plural(o.plan.Records, "record"))
	if result.Unconfirmed > 0 {
		fmt.Fprintf(out, " Sent, and not acknowledged: %s more.", text.Count(result.Unconfirmed))
	}
	out.WriteString("\n\n")
	table := text.NewTable("PARTITION", "COPIED", "NEXT", "UNTIL").AlignRight("COPIED", "NEXT", "UNTIL")
	for i, s := range result.Sources {
		table.Add(o.plan.Sources[i].Partition.String(), text.Count(s.Records), fmt.Sprint(s.Next), fmt.Sprint(o.plan.Sources[i].Until))
	}
	err := table.Write(out)
	fmt.Fprintf(out, "\nThis writes the rest, and leaves out what the target already has:\n  %s\n", *o.report.Resume)
	return err
}
