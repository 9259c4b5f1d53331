package test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testnats"
)

func pageStaysPutAndFrugalWith200Streams(chromium context.Context, t *testing.T) {
	settings := freePorts + "defaults: {start_timeout: 1h, stall_timeout: 1h}\nstreams:\n" // a busy host makes none sick
	for i := range 200 {
		settings += fmt.Sprintf("  cam%d: {source: 'lavfi:color=black:size=16x16:rate=1'}\n", i)
	}
	config := configFile(t, settings)
	daemon := start(t, "run", config)
	// Pictures are held back at first, so that a page that asked for many at once would be caught at it.
	released, release := context.WithCancel(t.Context())
	defer release()
	proxy := proxyTo(t, daemon.httpURL(), func(request *http.Request, forward func()) {
		if strings.HasSuffix(request.URL.Path, ".jpg") {
			<-released.Done()
		}
		forward()
	})
	tab := openTab(chromium, t, proxy+"/cameras/")
	tab.until(`text('#groups [value="playing"]') === "Playing 200"`)
	testnats.Eventually(t, "pictures are asked for", func() bool { return len(tab.requested(".jpg")) >= 2 })
	reports := len(tab.requested("/streams"))
	testnats.Eventually(t, "the page refreshes", func() bool { return len(tab.requested("/streams")) > reports })
	if open := tab.openPictures(); open > 2 {
		t.Errorf("%d pictures were asked for at once", open)
	}
	early := len(tab.requested(".jpg")) // while the streams were starting, any of them could be at the top
	release()
	tab.want(`$$(".card").length`, "200")

	tab.until(`isLoaded(card("cam0"))`)
	tab.eval(`location.hash = "stream=cam190"`)
	tab.until(`isLoaded("#detail")`, `isLoaded(card("cam190"))`)
	// If the heights of cards out of view were guessed, the list would shift under a jump.
	const areAlike = `new Set($$(".card").map(each => each.offsetHeight)).size === 1`
	tab.until(areAlike)
	isOutOfView := func(address *url.URL) bool { return strings.Contains(address.Path, "/cam100/") }
	if slices.ContainsFunc(tab.requested(".jpg")[early:], isOutOfView) {
		t.Error("a picture that was never in view was fetched")
	}

	// The stream that has the focus and the selection falls sick, and moves to the top.
	const place = `[$("#detail").scrollTop, text("#detail h2"), document.activeElement.textContent, getSelection()]`
	// It is measured within the list, since a notice about a busy node may come and go above that.
	const height = `$(card("cam188")).getBoundingClientRect().top - $("main").getBoundingClientRect().top`
	tab.eval(`[$(card("cam191") + "a").focus({preventScroll: true}),
		getSelection().selectAllChildren($(card("cam191") + "a")), $("#detail").scrollTop = 20]`)
	// On a busy host a card can gain a line about lost frames for a while, which moves the others.
	tab.until(areAlike + " && (window.before = " + height + ")")
	tab.want(place, "20,cam190,cam191,cam191")
	settings = strings.Replace(settings, "cam191: {", "cam191: {expect: {max_black: 100ms}, ", 1)
	daemon.reloadWith(config, settings)
	tab.until(`listed("#sick") === "cam191"`)
	tab.want(place, "20,cam190,cam191,cam191")
	tab.until("Math.abs(" + height + " - before) < 1") // a browser scrolls by whole pixels
}

func pageKeepsAHiddenTabsTitleTrue(chromium context.Context, t *testing.T) {
	settings := freePorts + "streams:\n  gate: {source: " + greySource + "}\n"
	config := configFile(t, settings)
	daemon := start(t, "run", config)
	tab := openTab(chromium, t, daemon.httpURL())
	tab.until(`isLoaded(card("gate"))`)
	awaitTitle := func(start string) {
		t.Helper()
		tab.until(fmt.Sprintf(`skipSlowTimers() ?? document.title.startsWith(%q)`, start))
	}

	tab.setWindow("minimized")
	tab.until(`document.hidden`, `skipSlowTimers() ?? liveBlobs.size === 0`) // the picture is soon out of date
	testnats.Eventually(t, "the last pictures have come", func() bool { return tab.openPictures() == 0 })
	tab.await(`[...pendingTimers.values()].map(({wait}) => wait)`, "10000")
	pictures := len(tab.requested(".jpg"))
	settings += "  gone: {source: gone.mp4}\n"
	daemon.reloadWith(config, settings)
	awaitTitle("1 sick")
	daemon.reloadWith(config, settings+"strems: 1\n")
	awaitTitle("1 sick · Bad config")
	if more := len(tab.requested(".jpg")) - pictures; more > 0 {
		t.Errorf("the hidden page asked for %d pictures", more)
	}
	tab.want(`document.dispatchEvent(new Event("freeze")) && document.title.startsWith("Not updated · 1 sick")`, "true")

	tab.setWindow("normal")
	tab.until(`text("#updated").startsWith("Live")`, `isLoaded(card("gate"))`)
	tab.setWindow("minimized")
	tab.until(`document.hidden`)
	must(t, daemon.Process.Kill())
	awaitTitle("No answer")
}
