// Package browser_test uses the dashboard as a person does, in headless Chromium.
package browser_test

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"example.com/tidemark/test/harness"
)

const (
	// proxyHost is a name that the browser alone takes for loopback. It is not trusted as localhost is.
	proxyHost   = "lag.test"
	browserZone = "Asia/Tokyo"
)

func TestMain(m *testing.M) { harness.Main(m) }

func startDemo(t *testing.T) (url string, demo *harness.Process) {
	return startDashboard(t, harness.Tidemark(t, "up", "--demo", "--listen", "127.0.0.1:0", "--allow-writes", "--show-records").WithEnv("TMPDIR="+t.TempDir()))
}

// startDashboard runs up or monitor on a free port.
func startDashboard(t *testing.T, command harness.Command) (url string, process *harness.Process) {
	process = command.WithArgs("--http", "127.0.0.1:0").Start(t)
	process.AwaitOutput(t, "Dashboard on")
	return regexp.MustCompile(`Dashboard on (\S+)`).FindStringSubmatch(process.Stdout())[1], process
}

// tab is a page in Chromium, with all that it wrote to the console.
type tab struct {
	t   *testing.T
	ctx context.Context

	*transcript
}

type transcript struct {
	mu      sync.Mutex
	console []string
}

func openTab(t *testing.T) *tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP "+proxyHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Env("TZ="+browserZone))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b, messages := &tab{t, ctx, &transcript{}}, chromedp.Console(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.console = append(b.console, fmt.Sprint(message.Type, ": ", message.Text))
			b.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		reader.Wait()
	})
	return b
}

// in returns the same tab for a subtest.
func (b *tab) in(t *testing.T) *tab { return &tab{t, b.ctx, b.transcript} }

func (b *tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// await waits until a JavaScript expression is true, through any navigation.
func (b *tab) await(expression string) {
	b.t.Helper()
	harness.Eventually(b.t, expression, func() error {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+`)`))
		if err != nil || holds {
			return err
		}
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		return fmt.Errorf("the page says:\n%s", text)
	})
}

func (b *tab) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.textContent.includes(%q)", selector, text))
}

// press follows a link or presses a button with the keyboard.
func (b *tab) press(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.focus() || document.activeElement.matches(%[1]q)", selector))
	b.do(chromedp.KeyEvent("\r"))
}

func (b *tab) wantQuietConsole() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.console) > 0 {
		b.t.Errorf("the console holds %q", b.console)
	}
}
