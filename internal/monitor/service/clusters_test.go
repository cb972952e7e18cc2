package service_test

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/monitor/metrics"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/service"
	"example.com/tidemark/internal/monitor/web/webtest"
)

// twoClusters have a group of the same name, which is stopped on prod and keeps up on "eu stage".
func twoClusters(t *testing.T) (prod, stage *monitortest.Scene, opts service.Options) {
	prod, stage = monitortest.Embedded(t), monitortest.Embedded(t)
	prod.Produce(0, 10)
	prod.Commit("billing", 4)
	prod.Advance(time.Hour)
	stage.Produce(0, 7)
	stage.Commit("billing", 7)
	prod.Options.Window = 0
	opts = webtest.Options(prod)
	opts.Clusters = []service.Cluster{webtest.Cluster("eu stage", stage), webtest.Cluster("prod", prod)}
	return prod, stage, opts
}

func serveBoth(t *testing.T, opts service.Options) (*webtest.Site, func()) {
	site, stop := webtest.Serve(t, opts)
	site.Await("/api/v1/group?name=billing&cluster=prod", 200, `"stopped"`)
	site.Await("/api/v1/group?name=billing&cluster=eu+stage", 200, `"verdict":"ok"`)
	return site, stop
}

func TestRoutesChooseTheirCluster(t *testing.T) {
	t.Parallel()
	_, _, opts := twoClusters(t)
	site, _ := serveBoth(t, opts)
	front := site.Want(site.Get("/"), 200, "1 group needs attention").Body
	if worst, best := strings.Index(front, "cluster=prod&amp;name=billing"), strings.Index(front, "cluster=eu&#43;stage&amp;name=billing"); worst < 0 || best < worst {
		t.Errorf("the front page does not rank prod's group first:\n%s", front)
	}
	site.Want(site.Get("/?cluster=eu+stage"), 200, "Every group is keeping up")
	site.Want(site.Get("/api/v1/groups"), 400, `"errors":["Choose a cluster`, "eu stage, prod")
	site.Want(site.Get("/group?name=billing"), 400, "Choose a cluster", `href="/group?cluster=prod&amp;name=billing"`)
	site.Want(site.Get("/api/v1/groups?cluster=dev"), 404, "no such cluster")
	site.Want(site.Get("/api/v1/groups?cluster=prod&cluster=eu+stage"), 400, "more than one")
	site.Want(site.Get("/nowhere"), 404, "no such page")
	id := regexp.MustCompile(`"name":"prod","cluster_id":"([^"]+)"`).FindStringSubmatch(site.Get("/api/v1/clusters").Body)
	site.Want(site.Get("/api/v1/groups?cluster="+id[1]), 200, `"stopped"`)
}

func TestEveryLinkAndFormKeepsItsCluster(t *testing.T) {
	t.Parallel()
	prod, stage, opts := twoClusters(t)
	opts.HTTP.AllowWrites, opts.HTTP.ShowRecords = true, true
	site, _ := serveBoth(t, opts)
	plan, apply := site.Plan("billing", "cluster=prod&action=reset&mode=earliest")
	site.Want(site.Do("POST", "/apply?cluster=eu+stage", apply), 410)

	pages := []webtest.Reply{plan}
	for _, path := range []string{"/group?name=billing", "/change?name=billing", "/topic?name=orders", "/record?name=billing&partition=orders:0"} {
		pages = append(pages, site.Get(path+"&cluster=prod"))
	}
	pages = append(pages, site.Want(site.Do("POST", "/apply?cluster=prod", apply), 200, "Done."))
	for _, page := range pages {
		body := strings.Replace(site.Want(page, 200).Body, `class="brand" href="/"`, "", 1)
		for _, m := range regexp.MustCompile(`(?:href|action)="(/[^"]*)"`).FindAllStringSubmatch(body, -1) {
			if link := html.UnescapeString(m[1]); !strings.HasPrefix(link, "/static/") && !strings.Contains(link, "cluster=prod") {
				t.Errorf("%s loses the cluster", link)
			}
		}
	}
	for scene, want := range map[*monitortest.Scene]int64{prod: 0, stage: 7} {
		commits, err := scene.Admin.FetchOffsets(t.Context(), "billing")
		if got, _ := commits.Lookup("orders", 0); err != nil || got.At != want {
			t.Errorf("the commit is %d, want %d: %v", got.At, want, err)
		}
	}
}

func TestEachFamilyIsWrittenOnceForAllClusters(t *testing.T) {
	t.Parallel()
	_, _, opts := twoClusters(t)
	frozen := opts.Clusters[0]
	frozen.Name, frozen.Monitor.Connect = "frozen", func(ctx context.Context) (*cluster.Cluster, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	opts.Clusters = append(opts.Clusters, frozen)
	opts.Dialects = []metrics.Dialect{metrics.KafkaExporter, metrics.KafkaLagExporter}
	site, _ := serveBoth(t, opts)
	scrape := site.Want(site.Get("/metrics"), 200,
		`tidemark_group_lag_offsets{cluster="prod",group="billing"} 6`, `tidemark_group_lag_offsets{cluster="eu stage",group="billing"} 0`,
		`tidemark_cluster_reachable{cluster="frozen"} 0`).Body
	headed, current := map[string]bool{}, ""
	for line := range strings.Lines(scrape) {
		switch fields := strings.Fields(line); {
		case fields[1] == "HELP" && headed[fields[2]]:
			t.Errorf("%s is written twice", fields[2])
		case fields[0] == "#":
			current, headed[fields[2]] = fields[2], true
		case current != "tidemark_build_info" && !strings.HasPrefix(line, current+`{cluster="`):
			t.Errorf("under %s stands %s", current, line)
		}
	}
	if one := site.Get("/metrics?cluster=prod").Body; strings.Contains(one, "eu stage") || !strings.Contains(one, `cluster="prod"`) {
		t.Errorf("one cluster's scrape is\n%s", one)
	}
	site.Want(site.Get("/readyz"), 200)
	site.Want(site.Get("/readyz?cluster=frozen"), 503)
}

func TestDamagedFilesOfOneClusterLeaveTheOthersWatchedAndAlertsGoing(t *testing.T) {
	t.Parallel()
	_, _, opts := twoClusters(t)
	alerts := make(lines, 1000)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the wait below
		if alerts <- string(body); strings.Contains(string(body), `"route":"devs"`) && strings.Contains(string(body), `"cluster":"prod"`) {
			t.Errorf("a route got another cluster's alert: %s", body)
		}
	}))
	t.Cleanup(receiver.Close)
	opts.ConfigFile = writeConfig(t, strings.ReplaceAll(`
dashboard_url: https://lag.example.com
clusters: [{name: prod, bootstrap_servers: a}, {name: eu stage, bootstrap_servers: b}]
alerts:
- {name: pager, type: webhook, url: URL, hold: 0s}
- {name: devs, type: webhook, url: URL, hold: 0s, clusters: [eu stage]}`, "URL", receiver.URL))

	alone := opts
	alone.Clusters = opts.Clusters[1:]
	_, stop := webtest.Serve(t, alone)
	alerts.await(t, `"cluster":"prod"`, `"stopped"`, `/group?name=billing`)
	stop()
	histories, _ := filepath.Glob(filepath.Join(opts.DataDir, "history-*.db"))
	states, _ := filepath.Glob(filepath.Join(opts.DataDir, "*.alerts.json"))
	for _, path := range []string{histories[0], states[0]} {
		if err := os.WriteFile(path, []byte(strings.Repeat("damage", 4096)), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	site, _ := webtest.Serve(t, opts)
	site.Await("/readyz?cluster=eu+stage", 200)
	site.Await("/", 200, "cannot read cluster prod", "is damaged", "billing")
	alerts.await(t, `"cluster":"prod"`, "is damaged", `/?cluster=prod`)
	if err := os.Remove(histories[0]); err != nil {
		t.Fatal(err)
	}
	alerts.await(t, `"cluster":"prod"`, `"stopped"`, `/group?cluster=prod`)
}

func TestClustersWithOneIDKeepTheirOwnHistories(t *testing.T) {
	t.Parallel()
	a, b := monitortest.Fake(t, kfake.ClusterID("same")), monitortest.Fake(t, kfake.ClusterID("same"))
	a.Commit("only-a", 0)
	b.Commit("only-b", 0)
	opts := webtest.Options(a)
	opts.Clusters = []service.Cluster{webtest.Cluster("a", a), webtest.Cluster("b", b)}
	site, stop := webtest.Serve(t, opts)
	site.Await("/api/v1/groups?cluster=a", 200, "only-a")
	site.Await("/api/v1/groups?cluster=b", 200, "only-b")
	site.Want(site.Get("/api/v1/groups?cluster=same"), 400, "the same id")
	stop()

	// While blind, a monitor lists the groups that its history holds.
	opts.Clusters[0], opts.Clusters[1] = opts.Clusters[1], opts.Clusters[0]
	for i := range opts.Clusters {
		opts.Clusters[i].Monitor.Connect = func(context.Context) (*cluster.Cluster, error) { return nil, io.EOF }
	}
	site, _ = webtest.Serve(t, opts)
	site.Await("/api/v1/groups?cluster=a", 200, "only-a")
	site.Await("/api/v1/groups?cluster=b", 200, "only-b")
}
