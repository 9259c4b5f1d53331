package test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/streamd-io/streamd/test/testnats"
)

// startChromium returns a context from which tabs are opened.
func startChromium(t *testing.T) context.Context {
	path := installed(t, "chromium", "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("allow-pre-commit-input", true), // or else keys and clicks are dropped until the first paint
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.IgnoreCertErrors, chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+proxyName+" 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	chromium, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	must(t, chromedp.Do(chromium))
	return chromium
}

// browserTab is a window with one page, and a record of what that has done.
type browserTab struct {
	t   *testing.T
	ctx context.Context

	mutex      sync.Mutex
	requests   []*url.URL
	pictures   map[network.RequestID]bool // under way
	complaints []string
	failures   []string // of requests, which some tests cause
}

// openTab fails the test if the page throws, logs, or breaks its content security policy.
func openTab(chromium context.Context, t *testing.T, address string) *browserTab {
	tab := &browserTab{t: t, pictures: map[network.RequestID]bool{}}
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewWindow(true), chromedp.WithListener(tab.record))
	tab.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		tab.mutex.Lock()
		defer tab.mutex.Unlock()
		if len(tab.complaints) > 0 {
			t.Errorf("the console has %q", tab.complaints)
		}
	})
	helpers := page.AddScriptToEvaluateOnNewDocumentParams{Source: pageHelpers}
	_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, helpers)
	must(t, err)
	tab.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(address))
	return tab
}

func (tab *browserTab) record(event any) {
	tab.mutex.Lock()
	defer tab.mutex.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if address, err := url.Parse(strings.TrimPrefix(event.Request.URL, "blob:")); err == nil && address.Scheme != "data" {
			tab.requests = append(tab.requests, address)
		}
		if strings.Contains(event.Request.URL, "/snapshot.jpg") {
			tab.pictures[event.RequestID] = true
		}
	case *network.EventLoadingFinished:
		delete(tab.pictures, event.RequestID)
	case *network.EventLoadingFailed:
		delete(tab.pictures, event.RequestID)
	case *runtime.EventExceptionThrown:
		tab.complaints = append(tab.complaints, event.ExceptionDetails.Text+" "+event.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		tab.complaints = append(tab.complaints, fmt.Sprint("a call of console.", event.Type))
	case *cdplog.EventEntryAdded:
		line := event.Entry.Text + " " + event.Entry.URL
		if event.Entry.Source == "network" || strings.Contains(line, "CORS policy") {
			tab.failures = append(tab.failures, line)
		} else if event.Entry.Level == "error" || event.Entry.Level == "warning" {
			tab.complaints = append(tab.complaints, line)
		}
	}
}

// forgive drops the complaints so far that have certain words.
func (tab *browserTab) forgive(words string) {
	tab.mutex.Lock()
	defer tab.mutex.Unlock()
	tab.complaints = slices.DeleteFunc(tab.complaints, func(line string) bool { return strings.Contains(line, words) })
}

// requested returns the requests so far whose paths end in a certain way.
func (tab *browserTab) requested(suffix string) []*url.URL {
	tab.mutex.Lock()
	defer tab.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(tab.requests), func(address *url.URL) bool {
		return !strings.HasSuffix(address.Path, suffix)
	})
}

func (tab *browserTab) openPictures() int {
	tab.mutex.Lock()
	defer tab.mutex.Unlock()
	return len(tab.pictures)
}

func (tab *browserTab) wantOnlySoundRequestsTo(origin string) {
	tab.t.Helper()
	if len(tab.requested("/api/v1/streams")) == 0 {
		tab.t.Error("no request was recorded")
	}
	for _, address := range tab.requested("") {
		if address.Scheme+"://"+address.Host != origin {
			tab.t.Errorf("the page asked for %s", address)
		}
	}
	tab.mutex.Lock()
	defer tab.mutex.Unlock()
	if tab.failures != nil {
		tab.t.Errorf("requests failed: %q", tab.failures)
	}
}

func (tab *browserTab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, time.Minute)
	defer cancel()
	must(tab.t, chromedp.Do(ctx, steps...))
}

// press sends raw keys, as a keyboard does; otherwise one that the page takes as a shortcut would be typed as well.
func (tab *browserTab) press(keys string) {
	tab.t.Helper()
	tab.do(chromedp.KeyEvent(keys, func(event *input.DispatchKeyEventParams) {
		if event.Type == "keyDown" {
			event.Type = "rawKeyDown"
		}
	}))
}

// click uses the mouse. It aims again if a refresh has moved the element from under it.
func (tab *browserTab) click(selector string) {
	tab.t.Helper()
	tab.until(fmt.Sprintf("$(%q)?.checkVisibility()", selector))
	testnats.Eventually(tab.t, "a click hits "+selector, func() bool {
		var x, y float64
		_, err := fmt.Sscan(tab.eval(fmt.Sprintf("painted().then(() => aimAt(%q))", selector)), &x, &y)
		must(tab.t, err)
		tab.do(chromedp.MouseClickXY(x, y))
		return tab.eval("hasHit") == "true"
	})
}

func (tab *browserTab) resize(width, height int64, options ...chromedp.EmulateViewportOption) {
	tab.t.Helper()
	tab.do(chromedp.EmulateViewport(width, height, options...))
	tab.await("[innerWidth, innerHeight]", fmt.Sprint(width, ",", height))
}

// eval returns an expression's value, or what its promise gives, as text.
func (tab *browserTab) eval(expression string) string {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, time.Minute)
	defer cancel()
	script := "(async () => String(await (" + expression + ")))()"
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	if err != nil {
		tab.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// want checks an expression now. It is for what follows at once from the step before, and what must never change.
func (tab *browserTab) want(expression, value string) {
	tab.t.Helper()
	if got := tab.eval(expression); got != value {
		tab.t.Errorf("%s is %q, want %q", expression, got, value)
	}
}

// until waits for each condition in turn.
func (tab *browserTab) until(conditions ...string) {
	tab.t.Helper()
	for _, condition := range conditions {
		tab.await("Boolean(await ("+condition+"))", "true")
	}
}

// await waits until an expression has a value. It is for what depends on the daemon's next report or picture.
func (tab *browserTab) await(expression, value string) {
	tab.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for got := tab.eval(expression); got != value; got = tab.eval(expression) {
		if time.Now().After(deadline) {
			page := tab.eval("document.body.innerText")
			tab.t.Fatalf("%s is still %q, want %q; the page says:\n%.4000s", expression, got, value, page)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (tab *browserTab) setWindow(state cdpbrowser.WindowState) {
	tab.t.Helper()
	window, err := chromedp.Call(tab.ctx, cdpbrowser.GetWindowForTarget, cdpbrowser.GetWindowForTargetParams{})
	must(tab.t, err)
	bounds := cdpbrowser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: &cdpbrowser.Bounds{WindowState: state}}
	_, err = chromedp.Call(tab.ctx, cdpbrowser.SetWindowBounds, bounds)
	must(tab.t, err)
}
