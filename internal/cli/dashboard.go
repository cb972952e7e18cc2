package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/web"
)

// dashboard is the HTTP side of monitor and up. Its flags set the options.
type dashboard struct{ web.Options }

func addDashboardFlags(cmd *cobra.Command) *dashboard {
	d, f := &dashboard{}, cmd.Flags()
	f.StringVar(&d.Address, "http", "127.0.0.1:9380", "`host:port` of the dashboard and the metrics; port 0\npicks a free one")
	f.StringArrayVar(&d.ExtraHosts, "http-host", nil, "another `name` by which the dashboard is reached;\nrepeatable")
	f.StringVar(&d.ConfigFile, "web.config.file", "", "Prometheus web configuration `file`, for TLS and login")
	f.BoolVar(&d.AllowWrites, "allow-writes", false, "let the dashboard reset, skip, delete and undo")
	f.BoolVar(&d.ShowRecords, "show-records", false, "let the dashboard show the contents of records")
	return d
}

// run serves the monitor's pages and runs it, until ctx ends or either fails.
func (d *dashboard) run(ctx context.Context, service *monitorService, client *clientFlags, clusterName string) error {
	server, err := d.listen(service, client, clusterName)
	if err != nil {
		service.monitor.Close()
		return err
	}
	fmt.Fprintf(client.app.Stdout, "Dashboard on %s\n", server.URL())
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error)
	go func() {
		err := server.Serve(ctx)
		stop()
		served <- err
	}()
	err = service.run(ctx)
	stop()
	return errors.Join(err, <-served)
}

func (d *dashboard) listen(service *monitorService, client *clientFlags, clusterName string) (*web.Server, error) {
	a := client.app
	settings, err := client.settings()
	if err == nil && d.AllowWrites {
		d.Journal, err = a.journal()
	}
	if err != nil {
		return nil, err
	}
	d.ClusterName = cmp.Or(clusterName, strings.Join(settings.Bootstrap(), ", "))
	d.Monitor, d.Metrics, d.Now = service.monitor, service.metrics, a.Now
	d.Logger = slog.New(slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	d.WithEngine = func(ctx context.Context, work func(*change.Engine) error) error {
		return client.withEngine(ctx, d.Journal, work)
	}
	d.WriteRecord = func(w io.Writer, r *kgo.Record) { newRecordView(r).write(w, a.Now()) }
	d.Advise = func(g *lag.Group) (steps []web.Step) {
		for _, s := range (&lagFlags{clientFlags: client}).advise(g) {
			steps = append(steps, web.Step{Why: s.why, Command: s.command})
		}
		return steps
	}
	return web.Listen(d.Options)
}
