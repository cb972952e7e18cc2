package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

type historyView struct {
	Changes []pastChange `json:"changes"` // newest first
	Errors  []string     `json:"errors"`
	// PassedOver are the bad records of a shared journal. Nobody can remove one, so they fail nothing.
	PassedOver []string `json:"passed_over,omitempty"`
}

type pastChange struct {
	ID         int            `json:"id"`
	Batch      int            `json:"batch"`
	Shared     bool           `json:"shared"`
	Time       time.Time      `json:"time"`
	User       string         `json:"user"`
	Host       string         `json:"host"`
	ClusterID  string         `json:"cluster_id"`
	Group      string         `json:"group"`
	Action     string         `json:"action"`
	Summary    string         `json:"summary"`
	Reason     string         `json:"reason,omitempty"`
	Status     journal.Status `json:"status"`
	Undoes     *int           `json:"undoes"`
	UndoneBy   *int           `json:"undone_by"`
	Expired    bool           `json:"expired,omitempty"` // from the shared journal, as its undo may have
	Partitions []pastMove     `json:"partitions"`
}

type pastMove struct {
	change.Move
	TopicID string         `json:"topic_id"`
	Status  journal.Status `json:"status"`
}

func (a *app) groupHistoryCommand() *cobra.Command {
	var client *clientFlags
	var id decimal
	cmd := &cobra.Command{
		Use:   "history [GROUP]",
		Short: "List the changes made to groups",
		Long: `List the changes in the undo journal, newest first. Those made from here are
listed for every cluster, and need no connection. They are kept in
$TIDEMARK_STATE_DIR, or else in the user's state directory.

If a cluster is chosen and shares its journal, everyone's changes to it are
listed too. See "tidemark journal share".`,
		Example: `  tidemark group history
  tidemark group history billing --id 7`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkChangeID(cmd, "id", id); err != nil {
				return err
			}
			return showHistory(cmd.Context(), client, args, int(id))
		},
	}
	client = a.addClientFlags(cmd)
	cmd.Flags().Var(&id, "id", "show each partition of the change with this `number`")
	return cmd
}

// historyPatience is short, as a cluster that is down must not keep the local history waiting.
const historyPatience = 5 * time.Second

// readHistory adds the chosen cluster's shared entries. With none chosen it connects to nothing.
func (c *clientFlags) readHistory(ctx context.Context, j *journal.Journal) (journal.History, error) {
	name, chosen, err := c.explicitChoice()
	if err == nil && !chosen {
		name, err = c.defaultCluster()
	}
	if err == nil && (chosen || name != "") {
		connectCtx, cancel := context.WithTimeout(ctx, historyPatience)
		defer cancel()
		var cl *cluster.Cluster
		if cl, err = c.cluster(connectCtx); err == nil {
			defer cl.Client().Close()
			return c.engine(cl, j).History(ctx)
		}
	}
	h, readErr := j.Read()
	if err != nil {
		c.app.warnf("only the changes made from here are listed: %v", err)
	} else if slices.ContainsFunc(h.Entries, journal.Entry.Shared) {
		c.app.warnf("only the changes made from here are listed: choose a cluster, with -b or --cluster, to see its shared journal")
	}
	return h, readErr
}

func showHistory(ctx context.Context, client *clientFlags, groups []string, id int) error {
	j, err := client.app.journal()
	if err != nil {
		return err
	}
	history, err := client.readHistory(ctx, j)
	if err != nil && len(history.Entries) == 0 {
		return err
	}
	view := newHistoryView(history, groups, id)
	if err != nil {
		view.Errors, err = append(view.Errors, err.Error()), nil
	}
	client.app.warnAll(view.PassedOver)
	switch out := client.app.Stdout; {
	case id != 0 && len(view.Changes)+len(view.Errors) == 0:
		return fmt.Errorf("the journal in %s holds no such change", j.Dir())
	case client.json():
		err = writeJSON(out, view)
	case len(view.Changes) == 0:
		fmt.Fprintf(client.app.Stderr, "No changes to show from the journal in %s.\n", text.Safe(j.Dir()))
	case id != 0:
		err = view.Changes[0].write(out)
	default:
		err = view.table().Write(out)
	}
	client.app.warnAll(view.Errors)
	if err == nil && len(view.Errors) > 0 {
		return &exitError{code: exitFailed}
	}
	return err
}

func newHistoryView(h journal.History, groups []string, id int) historyView {
	view := historyView{Changes: []pastChange{}, Errors: []string{}}
	undoneBy := h.UndoneBy()
	for _, e := range slices.Backward(h.Entries) {
		if (id == 0 || e.ID == id) && (len(groups) == 0 || slices.Contains(groups, string(e.Group))) {
			c := newPastChange(e, undoneBy[e.ID])
			c.Expired = h.Expired.Has(e.ID)
			view.Changes = append(view.Changes, c)
		}
	}
	for _, u := range h.Unreadable {
		if id == 0 || u.ID == id {
			view.Errors = append(view.Errors, u.Err.Error())
		}
	}
	for _, fault := range h.PassedOver {
		view.PassedOver = append(view.PassedOver, fault.Error())
	}
	return view
}

func newPastChange(e journal.Entry, undoneBy int) pastChange {
	c := pastChange{
		ID: e.ID, Batch: e.BatchID(), Shared: e.Shared(), Reason: e.Reason, Time: e.Time, User: e.User, Host: e.Host, ClusterID: e.ClusterID, Group: string(e.Group),
		Action: e.Action, Summary: e.Summary, Status: e.Status, Partitions: []pastMove{},
	}
	if e.Undoes != 0 {
		c.Undoes = &e.Undoes
	}
	if undoneBy != 0 {
		c.UndoneBy = &undoneBy
	}
	for _, p := range e.Partitions {
		c.Partitions = append(c.Partitions, pastMove{change.PastMove(p), p.TopicID, p.Status})
	}
	return c
}

func (c pastChange) standing() string {
	if c.UndoneBy != nil {
		return "undone by " + strconv.Itoa(*c.UndoneBy)
	}
	if c.Expired {
		return string(c.Status) + ", perhaps undone"
	}
	return string(c.Status)
}

func (v historyView) table() *text.Table {
	headings := []string{"ID", "BATCH", "TIME", "USER", "HOST", "CLUSTER", "GROUP", "STATUS", "CHANGE", "REASON"}
	wanted := func(in func(pastChange) bool) bool { return slices.ContainsFunc(v.Changes, in) }
	hidden := map[string]bool{
		"BATCH":  !wanted(func(c pastChange) bool { return c.Batch != c.ID }),
		"HOST":   !wanted(func(c pastChange) bool { return c.Shared }),
		"REASON": !wanted(func(c pastChange) bool { return c.Reason != "" }),
	}
	shown := func(cells ...string) (kept []string) {
		for i, cell := range cells {
			if !hidden[headings[i]] {
				kept = append(kept, cell)
			}
		}
		return kept
	}
	table := text.NewTable(shown(headings...)...).AlignRight("ID")
	for _, c := range v.Changes {
		// The start of an id is enough to tell clusters apart.
		table.Add(shown(strconv.Itoa(c.ID), strconv.Itoa(c.Batch), c.Time.Format(time.RFC3339), c.User, c.Host, fmt.Sprintf("%.8s", c.ClusterID),
			c.Group, c.standing(), c.Action+" "+c.Summary, c.Reason)...)
	}
	return table
}

func (c pastChange) write(w io.Writer) error {
	var out bytes.Buffer
	text.WriteField(&out, "Change", text.Safe(fmt.Sprintf("%d: %s %s", c.ID, c.Action, c.Summary)))
	text.WriteField(&out, "Group", text.Safe(c.Group))
	text.WriteField(&out, "Cluster", text.Safe(c.ClusterID))
	text.WriteField(&out, "Made", text.Safe(fmt.Sprintf("%s by %s on %s", c.Time.Format(time.RFC3339), c.User, c.Host)))
	if c.Reason != "" {
		text.WriteField(&out, "Reason", text.Safe(c.Reason))
	}
	if c.Batch != c.ID {
		text.WriteField(&out, "Batch", strconv.Itoa(c.Batch))
	}
	text.WriteField(&out, "Status", text.Safe(c.standing()))
	out.WriteString("\n")
	table := text.NewTable("PARTITION", "OLD", "NEW", "OUTCOME").AlignRight("OLD", "NEW")
	for _, p := range c.Partitions {
		table.Add(p.Name(), numberCell(p.OldOffset), numberCell(p.NewOffset), string(p.Status))
	}
	if _, err := out.WriteTo(w); err != nil {
		return err
	}
	return table.Write(w)
}
