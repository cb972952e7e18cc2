package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connect"
	"example.com/tidemark/internal/text"
)

func (a *app) clusterCommand() *cobra.Command {
	return parentCommand("cluster", "List the clusters in tidemark.yaml, and choose the default",
		`  tidemark cluster list
  tidemark cluster use staging`,
		a.clusterListCommand(), a.clusterUseCommand(),
	)
}

// listedCluster is a row of `cluster list`. What only the cluster can tell is null if it did not answer.
type listedCluster struct {
	Name      *string  `json:"name"`
	Default   bool     `json:"default"`
	Bootstrap []string `json:"bootstrap_servers"`
	ReadOnly  bool     `json:"read_only"`
	Reachable bool     `json:"reachable"`
	ClusterID *string  `json:"cluster_id"`
	Brokers   *int     `json:"brokers"`
	Error     *string  `json:"error"`
}

func (a *app) clusterListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show each cluster with its id, and whether it answers",
		Long: `Show each cluster in tidemark.yaml, or only the one that a flag chooses. A star
marks the default. A cluster that does not answer is listed with the cause, and
does not fail the command.`,
		Example: `  tidemark cluster list
  tidemark cluster list -b kafka:9092 -o json`,
		Args: namedArgs(),
	}
	c := a.addClientFlags(cmd)
	c.app = a.without(envCluster, envBootstrap, envCommandConfig)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listed, err := c.listClusters(cmd.Context())
		if err != nil {
			return err
		}
		if c.json() {
			return writeJSON(a.Stdout, map[string]any{"clusters": listed})
		}
		return c.printClusters(listed)
	}
	return cmd
}

func (c *clientFlags) listClusters(ctx context.Context) ([]listedCluster, error) {
	file, err := c.file()
	if err != nil {
		return nil, err
	}
	if _, made, _ := c.explicitChoice(); !made && len(file.Clusters) == 0 {
		return []listedCluster{}, nil
	}
	targets, err := c.chosenOrAll()
	if err != nil {
		return nil, err
	}
	preferred, _ := c.defaultCluster() // With no default there is no star.
	listed := make([]listedCluster, len(targets))
	var wg sync.WaitGroup
	for i, target := range targets {
		wg.Go(func() {
			row := &listed[i]
			if target.Name != "" {
				row.Name, row.Default = &target.Name, target.Name == preferred
			}
			if err := row.probe(ctx, target); err != nil {
				row.Error = new(err.Error())
			}
			row.Bootstrap = append([]string{}, target.Addresses()...)
		})
	}
	wg.Wait()
	return listed, interruptedOr(ctx, nil)
}

func (row *listedCluster) probe(ctx context.Context, target *connect.Target) error {
	row.ReadOnly = target.ReadOnly
	ctx, cancel := context.WithTimeout(ctx, target.Timeout)
	defer cancel()
	kafka, err := cluster.Open(ctx, target)
	if err != nil {
		return err
	}
	defer kafka.Client().Close()
	m, err := kafka.Metadata(ctx)
	if err != nil {
		return err
	}
	row.Reachable, row.ClusterID, row.Brokers = true, &m.ClusterID, new(len(m.Brokers))
	row.ReadOnly = connect.IsReadOnly(kafka.Writable(ctx))
	return nil
}

func (c *clientFlags) printClusters(listed []listedCluster) error {
	if len(listed) == 0 {
		path := cmp.Or(c.loadedFile.Path(), config.UserPath(c.app.Getenv), "tidemark.yaml")
		fmt.Fprintf(c.app.Stderr, "No cluster has a name yet. List them under \"clusters\" in %s.\n", text.Safe(path))
		return nil
	}
	orUnknown := func(s *string) string {
		if s == nil {
			return text.Unknown
		}
		return *s
	}
	table := text.NewTable("NAME", "ID", "ANSWERS", "BROKERS", "ACCESS", "BOOTSTRAP").AlignRight("BROKERS")
	var problems []string
	for _, row := range listed {
		name, answers, access := orUnknown(row.Name), "yes", "read-write"
		if row.Error != nil {
			answers, problems = "no", append(problems, strings.TrimPrefix(name+": ", text.Unknown+": ")+strings.TrimPrefix(*row.Error, "cluster "+name+": "))
		}
		if row.Default {
			name += " *"
		}
		if row.ReadOnly {
			access = "read-only"
		}
		table.Add(name, orUnknown(row.ClusterID), answers, numberCell(row.Brokers), access, strings.Join(row.Bootstrap, ","))
	}
	defer c.app.warnAll(problems)
	return table.Write(c.app.Stdout)
}

func (a *app) clusterUseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "use NAME",
		Short: "Set the default cluster",
		Long: `Set the cluster that commands use when no flag or variable chooses one. The
choice is kept in the user's state directory; tidemark.yaml is not changed.`,
		Example: "  tidemark cluster use staging",
		Args:    namedArgs("NAME"),
	}
	c := a.addClientFlags(cmd)
	// Accepted, so that one set of flags serves every command of a script.
	for _, unused := range []string{"bootstrap-server", "cluster", "command-config", "property", "timeout"} {
		cmd.Flags().Lookup(unused).Hidden = true
	}
	cmd.ValidArgsFunction = c.completeCluster
	cmd.RunE = func(_ *cobra.Command, args []string) error { return c.useCluster(args[0]) }
	return cmd
}

func (c *clientFlags) useCluster(name string) error {
	if _, err := c.namedTarget(name); err != nil {
		return err
	}
	dir, err := journal.StateDir(c.app.Getenv)
	if err == nil {
		err = c.loadedFile.SetDefaultCluster(dir, name)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the default cluster: %w", err)
	}
	for _, variable := range []string{envCluster, envBootstrap, envCommandConfig} {
		if c.app.Getenv(variable) != "" {
			c.app.warnf("%s is set, and wins over the default", variable)
		}
	}
	if c.json() {
		return writeJSON(c.app.Stdout, map[string]string{"default": name})
	}
	_, err = fmt.Fprintf(c.app.Stdout, "The default cluster is now %s.\n", text.Safe(name))
	return err
}
