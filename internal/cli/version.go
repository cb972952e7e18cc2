package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// build is what the Go toolchain stamped. The commit is null in a build from outside a repository.
type build struct {
	Version    string  `json:"version"`
	Commit     *string `json:"commit"`
	CommitTime *string `json:"commit_time"`
	Modified   bool    `json:"modified"`
	Go         string  `json:"go"`
	Platform   string  `json:"platform"`
}

// releaseVersion is set by the linker in "make dist".
var releaseVersion string

func thisBuild() build {
	b := build{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return b
	}
	b.Version = cmp.Or(releaseVersion, info.Main.Version, b.Version)
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit = &setting.Value
		case "vcs.time":
			b.CommitTime = &setting.Value
		case "vcs.modified":
			b.Modified = setting.Value == "true"
		}
	}
	return b
}

// version is a tag, or a pseudo-version that ends in the commit.
func version() string { return thisBuild().Version }

func (a *app) versionCommand() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show the version and the commit",
		Example: "  tidemark version -o json",
		Args:    namedArgs(),
		RunE: func(*cobra.Command, []string) error {
			b := thisBuild()
			if output == outputJSON {
				return writeJSON(a.Stdout, b)
			}
			commit := "unknown"
			if b.Commit != nil {
				commit = *b.Commit
			}
			if b.CommitTime != nil {
				commit += " of " + *b.CommitTime
			}
			if b.Modified {
				commit += ", with changes"
			}
			_, err := fmt.Fprintf(a.Stdout, "tidemark %s\ncommit %s\nbuilt with %s for %s\n", b.Version, commit, b.Go, b.Platform)
			return err
		},
	}
	addOutputFlag(cmd, &output)
	return cmd
}
