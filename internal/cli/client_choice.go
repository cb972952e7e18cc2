package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connect"
)

// file loads tidemark.yaml, once. With none to be found, it is empty.
func (c *clientFlags) file() (_ *config.File, err error) {
	if c.loadedFile == nil {
		c.loadedFile, err = config.Find(c.configPath, c.app.Getenv)
	}
	return c.loadedFile, err
}

// chosen returns the cluster that the flags choose, else the variables, else the file's default.
func (c *clientFlags) chosen() (*connect.Target, error) {
	if c.chosenTarget != nil {
		return c.chosenTarget, nil
	}
	if c.timeout <= 0 {
		return nil, usageErrorf("--timeout must be above zero")
	}
	name, made, err := c.explicitChoice()
	if err == nil && !made {
		name, err = c.defaultCluster()
	}
	if err != nil {
		return nil, err
	}
	var target *connect.Target
	if name != "" {
		target, err = c.namedTarget(name)
	} else {
		target, err = c.addressedTarget(connect.Sources{
			Bootstrap: c.bootstrap, DefaultBootstrap: c.app.Getenv(envBootstrap), File: c.app.Getenv(envCommandConfig),
		})
	}
	if err != nil {
		return nil, err
	}
	if name != "" && c.commandConfig != "" && target.Bootstrap == "" {
		// Another file gives another login. Its address would lead to another cluster under this one's name.
		if target.Bootstrap = strings.Join(target.Addresses(), ","); target.Bootstrap == "" {
			return nil, fmt.Errorf("cluster %s has no bootstrap_servers, and none can be read from %s", name, target.File)
		}
	}
	target.File, target.Overrides = cmp.Or(c.commandConfig, target.File), c.overrides
	c.chosenTarget = target
	return target, nil
}

// chosenOrAll returns the cluster that a flag or a variable chooses, or else all in the file.
func (c *clientFlags) chosenOrAll() ([]*connect.Target, error) {
	file, err := c.file()
	if err != nil {
		return nil, err
	}
	if _, made, _ := c.explicitChoice(); made || len(file.Clusters) < 2 || c.timeout <= 0 {
		target, err := c.chosen()
		return []*connect.Target{target}, err
	}
	targets := make([]*connect.Target, len(file.Clusters))
	for i, entry := range file.Clusters {
		targets[i] = c.targetOf(entry)
		targets[i].Overrides = c.overrides
	}
	return targets, nil
}

// explicitChoice reports whether a flag or a variable chooses the cluster, and its name if it is chosen by one.
func (c *clientFlags) explicitChoice() (name string, made bool, err error) {
	getenv := c.app.Getenv
	addressed := c.bootstrap != "" || connect.SetsBootstrap(c.overrides)
	switch {
	case c.clusterName != "" && addressed:
		return "", true, usageErrorf("--cluster and a bootstrap server each choose a cluster; give one of them")
	case c.clusterName != "":
		return c.clusterName, true, nil
	case addressed || c.commandConfig != "":
		return "", true, nil
	case getenv(envCluster) != "" && getenv(envBootstrap) != "":
		return "", true, usageErrorf("%s and %s are both set; unset one, or choose with --cluster or -b", envCluster, envBootstrap)
	}
	name = getenv(envCluster)
	return name, cmp.Or(name, getenv(envBootstrap), getenv(envCommandConfig)) != "", nil
}

var errNoDefault = errors.New("choose one with --cluster NAME, or set a default with `tidemark cluster use NAME`")

// defaultCluster returns the name that `cluster use` stored, else the file's only one. It is "" if the file has none.
func (c *clientFlags) defaultCluster() (name string, err error) {
	file, err := c.file()
	if err != nil || len(file.Clusters) == 0 {
		return "", err
	}
	if dir, homeless := journal.StateDir(c.app.Getenv); homeless == nil {
		if name, err = file.DefaultCluster(dir); err != nil {
			return "", err
		}
	}
	switch names := file.ClusterNames(); {
	case name != "":
		if _, err := file.Cluster(name); err != nil {
			return "", usageErrorf("the default cluster, %s, is no longer in %s; %w", name, file.Path(), errNoDefault)
		}
		return name, nil
	case len(names) > 1:
		return "", usageErrorf("%s has the clusters %s; %w", file.Path(), strings.Join(names, ", "), errNoDefault)
	default:
		return names[0], nil
	}
}

// namedTarget returns a cluster of the file. Of the flags, only --timeout applies to it,
// and no variable does: they may hold the login for another cluster.
func (c *clientFlags) namedTarget(name string) (*connect.Target, error) {
	file, err := c.file()
	if err != nil {
		return nil, err
	}
	entry, err := file.Cluster(name)
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	return c.targetOf(entry), nil
}

func (c *clientFlags) targetOf(entry config.Cluster) *connect.Target {
	return &connect.Target{
		Name: entry.Name, Timeout: c.timeout, ReadOnly: bool(entry.ReadOnly), Monitor: entry.Monitor, SchemaRegistry: entry.SchemaRegistry,
		Sources: connect.Sources{
			Bootstrap: strings.Join(entry.BootstrapServers, ","), NeedsBootstrap: true,
			File: entry.CommandConfig, ClusterID: entry.ClusterID, Getenv: c.app.Getenv,
			Warn: func(warning string) { c.app.warnf("cluster %s: %s", entry.Name, warning) },
		},
	}
}

// addressedTarget returns a cluster that is given by its address. It may prove to be one that the file marks read-only.
func (c *clientFlags) addressedTarget(sources connect.Sources) (*connect.Target, error) {
	file, err := c.file()
	if err != nil {
		return nil, err
	}
	sources.Getenv, sources.Warn = c.app.Getenv, func(warning string) { c.app.warnf("%s", warning) }
	target := &connect.Target{Sources: sources, Timeout: c.timeout}
	for _, entry := range file.Clusters {
		if entry.ReadOnly {
			target.Protected = append(target.Protected, c.targetOf(entry))
		}
	}
	return target, nil
}

// completeCluster offers the file's clusters to a shell.
func (c *clientFlags) completeCluster(_ *cobra.Command, _ []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	if file, err := c.file(); err == nil {
		for _, name := range file.ClusterNames() {
			if strings.HasPrefix(name, prefix) {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// nonEmpty sets a flag that a script's unset variable must not turn into the default.
func nonEmpty(into *string) func(string) error {
	return func(value string) error {
		if *into = value; value == "" {
			return errors.New("the name is empty")
		}
		return nil
	}
}
