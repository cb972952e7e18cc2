package cli

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/text"
)

type historyView struct {
	Changes []pastChange `json:"changes"` // newest first
	Errors  []string     `json:"errors"`
}

type pastChange struct {
	ID         int            `json:"id"`
	Time       time.Time      `json:"time"`
	User       string         `json:"user"`
	Host       string         `json:"host"`
	ClusterID  string         `json:"cluster_id"`
	Group      string         `json:"group"`
	Action     string         `json:"action"`
	Summary    string         `json:"summary"`
	Status     journal.Status `json:"status"`
	Undoes     *int           `json:"undoes"`
	UndoneBy   *int           `json:"undone_by"`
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
		Short: "List the changes made from here",
		Long: `List the changes in the undo journal, newest first, for every cluster. It needs
no connection. The journal is in $TIDEMARK_STATE_DIR, or else in the user's state
directory.`,
		Example: `  tidemark group history
  tidemark group history billing --id 7`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkChangeID(cmd, id); err != nil {
				return err
			}
			return showHistory(client, args, int(id))
		},
	}
	client = a.addClientFlags(cmd)
	// Accepted, so that one set of flags serves every command of a script.
	for _, unused := range []string{"bootstrap-server", "cluster", "config", "command-config", "property", "timeout"} {
		cmd.Flags().Lookup(unused).Hidden = true
	}
	cmd.Flags().Var(&id, "id", "show each partition of the change with this `number`")
	return cmd
}

func showHistory(client *clientFlags, groups []string, id int) error {
	j, err := client.app.journal()
	if err != nil {
		return err
	}
	history, err := j.Read()
	if err != nil {
		return err
	}
	view := newHistoryView(history, groups, id)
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
			view.Changes = append(view.Changes, newPastChange(e, undoneBy[e.ID]))
		}
	}
	for _, u := range h.Unreadable {
		if id == 0 || u.ID == id {
			view.Errors = append(view.Errors, u.Err.Error())
		}
	}
	return view
}

func newPastChange(e journal.Entry, undoneBy int) pastChange {
	c := pastChange{
		ID: e.ID, Time: e.Time, User: e.User, Host: e.Host, ClusterID: e.ClusterID, Group: string(e.Group),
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
	return string(c.Status)
}

func (v historyView) table() *text.Table {
	table := text.NewTable("ID", "TIME", "USER", "CLUSTER", "GROUP", "STATUS", "CHANGE").AlignRight("ID")
	for _, c := range v.Changes {
		// The start of an id is enough to tell clusters apart.
		table.Add(strconv.Itoa(c.ID), c.Time.Format(time.RFC3339), c.User, fmt.Sprintf("%.8s", c.ClusterID), c.Group, c.standing(), c.Action+" "+c.Summary)
	}
	return table
}

func (c pastChange) write(w io.Writer) error {
	var out bytes.Buffer
	text.WriteField(&out, "Change", text.Safe(fmt.Sprintf("%d: %s %s", c.ID, c.Action, c.Summary)))
	text.WriteField(&out, "Group", text.Safe(c.Group))
	text.WriteField(&out, "Cluster", text.Safe(c.ClusterID))
	text.WriteField(&out, "Made", text.Safe(fmt.Sprintf("%s by %s on %s", c.Time.Format(time.RFC3339), c.User, c.Host)))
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
