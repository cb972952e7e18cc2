package browser_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web/webtest"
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
	offsets := make([]int64, 400)
	offsets[7], offsets[311] = 1_234_567_890, 12
	kafka.CommitTo("wide", "clickstream.enriched.v2", offsets...)
	webtest.At(t, url).Await("/group?name=wide", 200)
	b.open(url + "/group?name=wide")
	b.awaitText("#map-tallies", "398 ok")
	b.lookAt(url, map[string]string{
		"large-groups": "/?q=r", "large-group": "/group?name=wide", "large-topics": "/topics", "large-topic": "/topic?name=orders", "large-activity": "/activity?events=all",
	})
}
