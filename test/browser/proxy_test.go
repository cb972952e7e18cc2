package browser_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/test/harness"
)

// keepCommitting has so many groups follow a growing log, each at a distance that keeps changing.
func keepCommitting(t *testing.T, kafka *monitortest.Scene, groups int) {
	kafka.CreateTopic("events")
	producer := kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	ctx, stop := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	t.Cleanup(func() { stop(); wg.Wait() })
	commit := func(group int, offset int64) {
		var offsets kadm.Offsets
		offsets.AddOffset("events", 0, offset, -1)
		if err := kafka.Admin.CommitAllOffsets(ctx, fmt.Sprintf("live-%03d", group), offsets); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	}
	wg.Go(func() {
		for round, pace := 0, time.Tick(300*time.Millisecond); ctx.Err() == nil; round++ {
			for range 10 {
				producer.Produce(ctx, &kgo.Record{Topic: "events"}, nil)
			}
			_ = producer.Flush(ctx) // it fails only as the test ends
			for group := range groups {
				commit(group, int64(10*round+(group+3*round)%10))
			}
			<-pace
		}
	})
}

func TestBehindNginx(t *testing.T) {
	kafka := monitortest.Embedded(t)
	kafka.Produce(0, 10)
	keepCommitting(t, kafka, 250)
	browser := openTab(t)
	browser.open("about:blank")
	for name, p := range map[string]proxy{
		"at the root":     {"", "proxy_pass %s; proxy_set_header Host $host;"},
		"prefix kept":     {"/kafka-lag", "proxy_pass %s; proxy_set_header Host $http_host;"},
		"prefix stripped": {"/kafka-lag", "proxy_pass %s/;"},
	} {
		t.Run(name, func(t *testing.T) {
			b := browser.in(t)
			kafka.Commit("billing", 4)
			url := p.start(t, b, kafka.Addrs)
			b.wantSteadyList(url)
			b.resetInTheBrowsersZone(url)
			b.putBackFromTheChart(url)
			b.wantQuietConsole()
			b.open("about:blank")
		})
	}
}

func (b *tab) wantSteadyList(url string) {
	const names = `[...document.querySelectorAll("a.name")].map(a => a.textContent)`
	b.open(url + "/?q=live")
	b.awaitText("#only-ok", "250")
	b.await(`getComputedStyle(tallies).position === "sticky"`)
	b.await(`(document.querySelectorAll("a.name")[60].focus(), window.before = {focus: document.activeElement, y: scrollY,
		order: ` + names + `.join(), text: groups.textContent}, scrollY > 0)`)
	b.await(`groups.textContent !== before.text && document.activeElement === before.focus && scrollY === before.y && ` + names + `.join() === before.order`)
	for _, first := range []int{0, 100, 200} {
		b.await(fmt.Sprintf(`%s.filter((name, i) => Number(name.slice(5)) === %d + i).length === %d`, names, first, min(100, 250-first)))
		if first < 200 {
			b.press("[rel=next]")
		}
	}
}

func (b *tab) resetInTheBrowsersZone(url string) {
	b.open(url + "/change?name=billing")
	b.awaitText("#value-help", browserZone)
	b.do(chromedp.SetValue(chromedp.CSS("#reset [name=mode]"), "time"), chromedp.SendKeys(chromedp.CSS("#reset [name=value]"), "2020-03-01 22:00 local\r"))
	b.awaitText("main", "The time is 2020-03-01 22:00:00 JST")
	b.press("#apply")
	b.awaitText("#outcome", "Done.")
	b.awaitText("#author", "By alice")
}

func (b *tab) putBackFromTheChart(url string) {
	b.open(url + "/group?name=billing")
	b.await(`document.querySelector(".mark.rewind") && (charts.focus(), document.activeElement === charts)`)
	b.do(chromedp.KeyEvent(kb.End))
	b.awaitText("#readout", "JST")

	b.await(`(document.querySelector("#events details").open = true, window.stops = charts.dataset.stops)`)
	b.await(`charts.dataset.stops !== stops && document.querySelector("#events details[open]") && readout.textContent.includes("JST")`)

	harness.Eventually(b.t, "a touch on the event's mark", func() error {
		at, err := chromedp.Run(b.ctx, chromedp.Evaluate[input.TouchPoint](`(({x, y, width}) => ({x: x + width / 2, y: y + 30}))(
			(charts.scrollIntoView(), document.querySelector(".mark.rewind circle").getBoundingClientRect()))`))
		for _, touch := range []input.DispatchTouchEventParams{{Type: "touchStart", TouchPoints: []*input.TouchPoint{&at}}, {Type: "touchEnd", TouchPoints: []*input.TouchPoint{}}} {
			if err == nil {
				_, err = chromedp.Call(b.ctx, input.DispatchTouchEvent, touch)
			}
		}
		if text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("readout.textContent")); err == nil && !strings.Contains(text, "went back") {
			return fmt.Errorf("the readout is %q", text)
		}
		return err
	})
	b.press("#put-back")
	b.awaitText(".lead", "It skips 4")
	b.press("#apply")
	b.awaitText("#outcome", "Done.")
	b.press(`.top a[href$="/activity"]`)
	b.awaitText("#changes", "alice")
}
