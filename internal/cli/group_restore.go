package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/text"
)

func (a *app) groupRestoreCommand() *cobra.Command {
	var c *changeFlags
	var groups, topics []string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Set groups' offsets from a backup or a CSV file",
		Long: fmt.Sprintf(`Set offsets from a file, or from standard input if FILE is "-". It reads a backup,
and Kafka's two CSV layouts: group,topic,partition,offset, and with --group
topic,partition,offset. Files of up to %d MiB are read.

Offsets are clamped to the log. Commits that the file does not name stay as they
are. If the file has a fault, or one of its groups is refused, nothing changes.`, offsetfile.MaxSize>>20),
		Example: `  tidemark group restore billing.json
  tidemark group restore offsets.json --group billing --execute
  tidemark group restore offsets.csv --group billing --topic orders:0 --execute`,
		Args: namedArgs("FILE"),
		RunE: func(_ *cobra.Command, args []string) error {
			scope, err := parseScope(topics)
			if err != nil {
				return err
			}
			return c.restore(change.Restore{}, args[0], groups, scope)
		},
	}
	c = a.addChangeFlags(cmd)
	c.addForceFlag()
	addScopeFlag(cmd, &topics)
	cmd.Flags().StringArrayVar(&groups, "group", nil, "only this `group` of the file; repeatable. It names the\ngroup for a CSV file that has no such column")
	return cmd
}

// restore moves the named groups, or all, to the file's offsets in scope.
func (c *changeFlags) restore(action change.Restore, path string, names []string, scope change.Scope) error {
	file, source, err := c.app.readOffsetFile(path)
	if err != nil {
		return err
	}
	groups, err := chooseGroups(file, names, scope)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	for _, warning := range file.Warnings {
		c.app.warnf("%s: %s", source, warning)
	}
	action.File, action.Source = file, source
	requests := make([]change.Request, len(groups))
	for i, g := range groups {
		action.Offsets = g.Offsets
		requests[i] = change.Request{Group: g.Name, Action: action}
	}
	return c.run(requests...)
}

func (a *app) readOffsetFile(path string) (file *offsetfile.File, source string, err error) {
	in, source := a.Stdin, "standard input"
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, "", err
		}
		defer opened.Close()
		in, source = opened, path
	}
	if file, err = offsetfile.Read(in); err != nil {
		return nil, "", fmt.Errorf("%s: %w", source, err)
	}
	return file, source, nil
}

// chooseGroups returns the groups that have offsets in scope, with those offsets.
func chooseGroups(file *offsetfile.File, names []string, scope change.Scope) ([]offsetfile.Group, error) {
	if file.Unnamed {
		if len(names) != 1 {
			return nil, usageErrorf("it has no group column, so give --group once")
		}
		file.Groups[0].Name = names[0]
	}
	var chosen, others []offsetfile.Group
	for _, g := range file.Groups {
		g.Offsets = slices.DeleteFunc(g.Offsets, func(o offsetfile.Offset) bool {
			return !scope.Includes(change.Partition{Topic: o.Topic, ID: o.Partition})
		})
		switch {
		case len(g.Offsets) == 0:
		case len(names) == 0 || slices.Contains(names, g.Name):
			chosen = append(chosen, g)
		default:
			others = append(others, g)
		}
	}
	if len(others) > 0 { // One of them may be a misspelling.
		file.Warnings = append(file.Warnings, fmt.Sprintf("leaving out %s, starting with %q on line %d",
			text.Plural(len(others), "other group"), others[0].Name, others[0].Offsets[0].Line))
	}
	inScope := ""
	if !scope.Committed {
		inScope = " that --topic matches"
	}
	for _, name := range names {
		if !slices.ContainsFunc(chosen, func(g offsetfile.Group) bool { return g.Name == name }) {
			return nil, fmt.Errorf("it has no offsets of group %q%s", name, inScope)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("it has no offsets%s", inScope)
	}
	return chosen, checkScopeIsMatched(chosen, scope)
}

// checkScopeIsMatched keeps one misspelt --topic among several from passing as restored.
func checkScopeIsMatched(groups []offsetfile.Group, scope change.Scope) error {
	topics, partitions := map[string]bool{}, map[change.Partition]bool{}
	for _, g := range groups {
		for _, o := range g.Offsets {
			topics[o.Topic], partitions[change.Partition{Topic: o.Topic, ID: o.Partition}] = true, true
		}
	}
	for _, topic := range scope.Topics {
		if !topics[topic] {
			return fmt.Errorf("it has no offsets that --topic %q matches", topic)
		}
	}
	for _, p := range scope.Partitions {
		if !partitions[p] {
			return fmt.Errorf("it has no offsets that --topic %q matches", p)
		}
	}
	return nil
}
