package browser_test

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestFindTheStuckGroupThenResetAndUndo(t *testing.T) {
	url, _ := startDemo(t)
	b := openTab(t)
	b.do(chromedp.Navigate(url))
	b.press("#only-stuck") // it appears by a live update
	b.await(`location.search === "?verdict=stuck"`)
	b.press("a.name")
	b.awaitText("h1", "invoicing")
	b.awaitText("#members", "payments: 0")
	b.press(`a[href^="/record"]`)
	b.awaitText("#record", `"amount":NaN`)

	b.do(chromedp.Navigate(url + "/group?name=audit-archive"))
	b.awaitText("#partitions", "commit 180")
	b.press("#change")
	b.await(`document.querySelector("#reset")`)
	b.do(chromedp.SetValue(chromedp.CSS("#reset [name=mode]"), "offset"), chromedp.SendKeys(chromedp.CSS("#reset [name=value]"), "1300\r"))
	b.awaitText(".lead", "It skips 2,240")
	b.press("#apply")
	b.awaitText("#outcome", "Done.")
	b.press("#back")
	b.awaitText("#partitions", "commit 1,300")
	b.awaitText("#timeline", "jump")

	b.press("#change")
	b.press("#changes button")
	b.awaitText(".lead", "It replays 2,240")
	b.press("#apply")
	b.awaitText("#outcome", "Done.")
	b.press("#back")
	b.awaitText("#partitions", "commit 180")
	b.awaitText("h1", "at risk")
	b.wantQuietConsole()
}

func TestAPhoneKeepsItsPlaceThroughUpdatesAndIsToldWhenTheyStop(t *testing.T) {
	url, demo := startDemo(t)
	b := openTab(t)
	b.do(chromedp.EmulateViewport(360, 640))
	b.open(url)

	// KeyEvent would type the slash too, which a browser does not once the page has taken the key.
	b.await(`(document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "/", bubbles: true})), document.activeElement.id === "q")`)
	b.do(chromedp.KeyEvent("pay"))
	b.await(`document.querySelectorAll("a.name").length === 1 && document.activeElement.value === "pay" && location.search === "?q=pay"`)

	b.do(chromedp.Navigate(url + "/group?name=search-indexer"))
	b.awaitText("h1", "falling behind")
	b.await(`(document.querySelector("#partitions a").focus(), window.before = {
		focus: document.activeElement, top: document.activeElement.getBoundingClientRect().top, text: partitions.textContent}, scrollY > 0)`)
	b.await(`partitions.textContent !== before.text && document.activeElement === before.focus && scrollY > 0 &&
		Math.abs(before.focus.getBoundingClientRect().top - before.top) < 200`)
	b.wantQuietConsole()

	demo.Stop(t)
	b.await(`!document.getElementById("offline").hidden`)
}
