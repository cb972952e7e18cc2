package browser_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web/webtest"
	"example.com/tidemark/test/harness"
)

var (
	screenshots = flag.String("screenshots", "", "`directory` for a picture of each page, light and dark, wide and on a phone")
	manyGroups  = flag.Int("groups", 120, "how many groups the large cluster has")
)

// look checks that the page fits each screen, and takes its pictures if they are wanted.
func (b *tab) look(name string) {
	b.t.Helper()
	for _, width := range []int64{360, 1200} {
		b.do(chromedp.EmulateViewport(width, 740))
		b.await(fmt.Sprintf(`document.querySelector(".card, .notice") && document.documentElement.scrollWidth <= %d`, width))
		if *screenshots != "" {
			b.photograph(fmt.Sprint(name, "-", width), "dark")
			b.photograph(fmt.Sprint(name, "-", width), "light")
		}
	}
}

func (b *tab) photograph(name, scheme string) {
	var picture []byte
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	if err == nil {
		picture, err = chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o600)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) lookAt(url string, pages map[string]string) {
	for name, path := range pages {
		b.open(url + path)
		b.look(name)
	}
}

func TestEveryPageOfTheDemoFits(t *testing.T) {
	url, _ := startDemo(t)
	b := openTab(t)
	b.open(url)
	b.await(`document.querySelector("#only-stuck") && document.querySelector("#only-falling_behind")`)
	b.open(url + "/change?name=analytics")
	b.press("#reset button")
	b.await(`document.querySelector("#apply")`)
	b.look("plan")
	b.open(url)
	b.look("groups")
	b.apply(url, "audit-archive", "#reset")
	b.awaitText("#outcome", "Done.")
	b.look("done")
	b.lookAt(url, map[string]string{
		"group": "/group?name=search-indexer", "moved": "/group?name=audit-archive", "topics": "/topics", "topic": "/topic?name=orders",
		"activity": "/activity", "change": "/change?name=audit-archive", "record": "/record?name=invoicing&partition=payments:0",
	})
	b.wantQuietConsole()
}

func TestEveryListOfALargeClusterFits(t *testing.T) {
	kafka := monitortest.Embedded(t, brokertest.WithTopic("clickstream.enriched.v2", 400))
	url, b := startMonitor(t, kafka.Addrs, "--interval", "2s"), openTab(t)
	kafka.Produce(0, 100)
	for i := range *manyGroups {
		kafka.Commit(fmt.Sprintf("team-%02d.orders-projection-%04d", i%40, i), int64(100+i%50/49))
	}
	offsets := slices.Repeat([]int64{5}, 400)
	offsets[7], offsets[311] = 1_234_567_890, 12
	kafka.Fill("clickstream.enriched.v2", 400, 5)
	kafka.CommitTo("wide", "clickstream.enriched.v2", offsets...)
	for i := range 14 {
		kafka.Client(kgo.ClientID(fmt.Sprint("enricher-", i)), kgo.ConsumerGroup("wide"), kgo.ConsumeTopics("clickstream.enriched.v2"), kgo.DisableAutoCommit())
	}
	webtest.At(t, url).Await("/group?name=wide", 200)
	b.open(url + "/group?name=wide")
	b.awaitText("#map-tallies", "398 ok")
	b.awaitText("#members-pager", "of 14")
	b.do(chromedp.Click(chromedp.CSS(`#map [title^="clickstream.enriched.v2:399:"]`)))
	b.awaitText("tr:target", ":399")
	b.lookAt(url, map[string]string{
		"large-groups": "/?q=r", "large-group": "/group?name=wide", "large-topics": "/topics", "large-topic": "/topic?name=orders", "large-activity": "/activity?events=all",
	})
}

func TestTheCommandsOfAnEmptyBrokerMakeAGroup(t *testing.T) {
	url, _ := startDashboard(t, harness.Tidemark(t, "up", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(),
		"--interval", "500ms", "--set", "group.initial.rebalance.delay.ms=0"))
	b := openTab(t)
	b.open(url)
	b.awaitText("#none", "Your broker is running")
	b.look("empty")
	commands, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](`[...document.querySelectorAll(".steps pre")].map(pre => pre.textContent)`))
	if err != nil {
		t.Fatal(err)
	}
	shell := harness.Program("bash", "-ec", strings.Join(commands, "\n")).WithEnv("PATH=" + filepath.Dir(harness.Binary(t)) + ":" + os.Getenv("PATH"))
	if output := shell.Output(t); !strings.HasSuffix(output, "hello\n") {
		t.Errorf("%q printed %q", commands, output)
	}
	b.awaitText("a.name", "first")
	b.wantQuietConsole()
}

func TestThePagesOfSeveralClustersAndOfFailuresFit(t *testing.T) {
	prod, staging := monitortest.Embedded(t), monitortest.Embedded(t)
	prod.Commit("billing", 99)
	prod.Commit("checkout", 0)
	staging.Commit("billing", 0)
	config := filepath.Join(t.TempDir(), "tidemark.yaml")
	prod.Must(os.WriteFile(config, fmt.Appendf(nil,
		"clusters: [{name: production-eu, bootstrap_servers: '%s'}, {name: staging, bootstrap_servers: '%s'}]", prod.Addrs[0], staging.Addrs[0]), 0o600))
	url, _ := startDashboard(t, harness.Tidemark(t, "monitor", "--config", config, "--data-dir", t.TempDir(), "--interval", "500ms", "--timeout", "3s", "--allow-writes"))
	b := openTab(t)
	b.open(url)
	b.awaitText("#all", "3")
	b.look("clusters")

	b.open(url + "/change?name=billing")
	b.look("choose-cluster")
	b.press(`main a[href*="production-eu"]`)
	b.await(`document.querySelector("#reset")`)
	b.do(chromedp.SendKeys(chromedp.CSS("#reset [name=value]"), "soon\r"))
	b.awaitText("#mistake", "Check the form")
	b.look("mistake")

	staging.Broker.Stop()
	b.open(url)
	b.awaitText("#notices", "cannot read cluster staging")
	b.lookAt(url, map[string]string{"blind": "/", "blind-group": "/group?cluster=staging&name=billing", "no-group": "/group?cluster=production-eu&name=absent"})
}
