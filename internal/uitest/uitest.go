// Package uitest drives the Temporal UI in headless Chromium, as a person would.
package uitest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// patience bounds each step.
const patience = time.Minute

// A Page is one browser tab. Its methods fail the test on any error.
type Page struct {
	t   testing.TB
	tab context.Context
}

// Open opens url, such as a host's WorkflowURL, in a new browser that ends with
// the test. Without Chromium on PATH it skips the test, or fails it if CI=true.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findBrowser(t)),
		chromedp.DisableGPU,
		chromedp.WindowSize(1440, 1260),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	tab, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	// The browser lives as long as the context of the first action.
	require.NoError(t, chromedp.Do(tab), "starting the browser")
	p := &Page{t, tab}
	p.Go(url)
	return p
}

func findBrowser(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.NotEqual(t, "true", os.Getenv("CI"), "Chromium is not on PATH")
	t.Skip("Chromium is not on PATH")
	return ""
}

func run[T any](p *Page, doing string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.tab, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	require.NoError(p.t, err, doing)
	return value
}

// Go opens another URL in the tab.
func (p *Page) Go(url string) {
	p.t.Helper()
	run(p, "opening the page", chromedp.Navigate(url))
}

// Text returns the visible text, with that of the frames that show Markdown.
func (p *Page) Text() string {
	p.t.Helper()
	return run(p, "reading the page", chromedp.Evaluate[string](
		`[document, ...[...document.querySelectorAll("iframe")].map(f => f.contentDocument)]
			.map(d => d?.body?.innerText ?? "").join("\n")`))
}

// WaitText waits until Text contains want, and returns it.
func (p *Page) WaitText(want string) string {
	p.t.Helper()
	var text string
	eventually(func() bool {
		text = p.Text()
		return strings.Contains(text, want)
	})
	require.Contains(p.t, text, want)
	return text
}

// Tab opens one of a workflow's tabs by its label, such as "User Metadata".
func (p *Page) Tab(label string) {
	p.t.Helper()
	p.click(fmt.Sprintf(`//*[@role="tab"][contains(., %q)]`, label))
}

// click waits for a visible, enabled match: the UI keeps hidden copies of its
// controls for other screen sizes.
func (p *Page) click(xpath string) {
	p.t.Helper()
	script := fmt.Sprintf(`(() => {
		const matches = document.evaluate(%q, document);
		for (let e; e = matches.iterateNext(); ) {
			if (e.checkVisibility({visibilityProperty: true}) && !e.disabled) return e.focus(), e.click(), true;
		}
		return false;
	})()`, xpath)
	clicked := eventually(func() bool { return run(p, "clicking", chromedp.Evaluate[bool](script)) })
	require.True(p.t, clicked, "nothing to click at %s", xpath)
}

// eventually polls on the test's own goroutine, so that done may fail the test.
func eventually(done func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

// Screenshot saves what the window shows as a PNG file.
func (p *Page) Screenshot(path string) {
	p.t.Helper()
	require.NoError(p.t, os.WriteFile(path, run(p, "taking a screenshot", chromedp.CaptureScreenshot()), 0o600))
}

// Signal picks a signal from the list in the UI's dialog, enters its JSON
// payload, if any, and submits it. The workflow needs a worker, to name its signals.
func (p *Page) Signal(name, payload string) {
	p.t.Helper()
	const dialog = `//*[@id="signal-confirmation-modal"]`
	p.click(`//button[@aria-controls="workflow-actions"]`)
	p.click(`//*[@data-testid="signal-button"]`)
	p.click(dialog + `//button[@data-testid="signal-select-button"]`)
	p.click(dialog + fmt.Sprintf(`//*[@role="option"][.//text()[normalize-space()=%q]]`, name))
	if payload != "" {
		p.click(dialog + `//*[contains(@class, "cm-content")]`)
		run(p, "entering the payload", chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, err := chromedp.Call(ctx, input.InsertText, input.InsertTextParams{Text: payload})
			return err
		}))
	}
	p.click(dialog + `//*[@data-testid="confirm-modal-button"]`)
	p.WaitText("Workflow signaled")
}
