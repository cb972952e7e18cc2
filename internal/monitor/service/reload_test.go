package service_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web/webtest"
)

func TestAReloadChangesPoliciesAndRoutesAndABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	kafka, alerts, log, hangUp := monitortest.Embedded(t), make(lines, 100), make(lines, 100), make(chan os.Signal)
	kafka.Produce(0, 10)
	kafka.Commit("nightly", 4)
	kafka.Advance(time.Hour)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the wait below
		alerts <- string(body)
	}))
	t.Cleanup(receiver.Close)
	const lenient = "groups: [{match: nightly, max_time_lag: 26h}]\n"
	route := "alerts: [{type: webhook, url: '" + receiver.URL + "', hold: 0s}]\n"

	opts := webtest.Options(kafka)
	opts.Clusters[0].Monitor.Window, opts.ConfigFile, opts.Log, opts.Reload = 0, writeConfig(t, lenient), log, hangUp
	site, _ := webtest.Serve(t, opts)
	rewrite := func(content string) { kafka.Must(os.WriteFile(opts.ConfigFile, []byte(content), 0o600)) }
	site.Await("/metrics", 200, `tidemark_group_verdict{group="nightly",verdict="ok"} 1`, "tidemark_config_last_reload_successful 1")

	rewrite(route + "groups: [{match: connect-orders, required: true}]\n")
	alerts.await(t, `"group":"nightly"`, `"verdict":"stopped"`, `"firing"`)
	site.Await("/metrics", 200, `tidemark_group_verdict{group="connect-orders",verdict="missing"} 1`)
	site.Await("/group?name=connect-orders", 200, "It is required, and does not exist.")
	site.Await("/", 200, "connect-orders")

	rewrite(route + "groups:\n- {match: nightly, max_time_lag: soon}\n")
	log.await(t, "the old settings stay in use", "line 3")
	site.Await("/metrics", 200, "tidemark_config_last_reload_successful 0", `verdict="missing"} 1`)
	site.Await("/", 200, "could not be reloaded", "line 3")

	rewrite(route + "groups: [{match: nightly, ignore: true}]\n")
	hangUp <- os.Interrupt
	alerts.await(t, `"group":"nightly"`, `"resolved"`, "now ignored")
	site.Await("/metrics", 200, "tidemark_config_last_reload_successful 1", `tidemark_group_ignored{group="nightly"} 1`, `group="nightly",verdict="stopped"} 1`)
}
