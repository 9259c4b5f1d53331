package test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func pageGivesANextStepForEveryCause(chromium context.Context, t *testing.T) {
	origin := startDaemon(t, freePorts+`streams:
  black: {source: %s, expect: {max_black: 500ms, max_frozen: 1h, max_age: 1m, min_fps: 0.01}}
  frozen: {source: %[2]s, expect: {max_frozen: 500ms}}
  missing: {source: %[3]q}
  silent: {source: %[4]q}
  slow: {source: %[2]s, expect: {min_fps: 50}}
  sound: {source: %[2]s, fps: 1}
  text: {source: %[5]q}
  unheard: {source: %[2]s, live: true, pipeline: [detect: {subject: nobody, timeout: 100ms}, nms: boxes]}
  waking: {source: %[4]q, start_timeout: 1h, stall_timeout: 1h}
  wrong-path-of-the-camera-at-the-far-end-of-the-northern-car-park: {source: %[6]q}
`, blackSource, greySource, t.TempDir()+"/gone.mp4", startCamera(t).URL, write(t, "text.mp4", "no video"),
		startCamera(t).URL+"/other").httpURL()
	tab := openTab(chromium, t, origin)
	tab.until(`$(card("silent"))`)
	tab.want(`$("#sound " + card("silent"))`, "null")
	tab.until(`$$("#sick .card").length === 8`, `$("#sick " + card("silent"))`, `listed("#connecting") === "waking"`)
	tab.await(`[listed("#sound"), text(card("sound") + ".state"), text(card("waking") + ".state")]`,
		"sound,Playing,Connecting")

	const lacking = `report().then(({streams}) => streams.filter(stream => stream.problem).filter(({name, diagnosis}) =>
		!text(card(name) + ".advice").includes("Next step: " + diagnosis.next_step) ||
		!text(card(name) + ".advice").includes("“" + diagnosis.title + "” in docs/troubleshooting.md") ||
		![diagnosis.title, "Stopped"].includes(text(card(name) + ".state"))).map(({name}) => name))`
	tab.await(lacking, "")
	manual, err := os.ReadFile("../docs/troubleshooting.md")
	must(t, err)
	for row := range strings.SplitSeq(tab.eval(`$$('#sick [data-part="row"]').map(row => row.textContent)`), ",") {
		if row == "" || !strings.Contains(string(manual), row) {
			t.Errorf("the manual has no row %q", row)
		}
	}
	tab.want(`text(card("text") + ".state")`, "Stopped")
	tab.want(`/^stopped \d+\ss ago/.test(text(card("text") + ".about"))`, "true")
	tab.want(`text(card("text") + ".advice").includes("SIGHUP")`, "true")

	wantPlainWords(tab)
	wantTidyAtEveryWidth(tab)
	for _, name := range []string{"wrong-path", "unheard", "black"} {
		tab.eval(fmt.Sprintf(`$('[data-stream^=%q] a').click()`, name))
		tab.until(fmt.Sprintf(`text("#detail h2").startsWith(%q) && text("#detail .advice").includes("Next step")`, name))
		wantPlainWords(tab)
		wantTidyAtEveryWidth(tab)
	}

	// A link to a stream shows its whole card, below rows of any height.
	tab.eval(`location.hash = "stream=sound"`)
	tab.do(chromedp.Reload())
	tab.until(`isLoaded(card("sound"))`, `$(card("sound")).getBoundingClientRect().bottom <= innerHeight`)
	tab.wantOnlySoundRequestsTo(origin)
}

func pageSaysHowToStartAStoppedStream(chromium context.Context, t *testing.T) {
	file := t.TempDir() + "/late.mp4"
	daemon := startDaemon(t, freePorts+"streams: {late: %q, yard: %s}", file, greySource)
	tab := openTab(chromium, t, daemon.httpURL())
	tab.until(`text(card("late") + ".state") === "Stopped"`, `text(card("late") + ".problem").includes("no such file")`)
	must(t, os.Symlink(testmedia.Clip(t, "n.mp4", 10, 10), file))
	tab.until(`!text(card("late")).includes("no such file")`)
	tab.want(`[text(card("late") + ".state"), text(card("late") + ".advice").includes("SIGHUP")]`, "Stopped,true")
	must(t, daemon.Process.Signal(syscall.SIGHUP))
	tab.await(`listed("#ended")`, "late")
}

// serveUntil runs a detector on the subject m until the function that it returns is called.
func serveUntil(t *testing.T, url string, answer outputs, failure error) (stop func()) {
	conn := testnats.Connect(t, url)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = client.Serve(ctx, conn, "m", func(context.Context, *client.Message) (outputs, error) { return answer, failure })
	}()
	stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	return stop
}

func pageDatesEachOutputAndItsSickness(chromium context.Context, t *testing.T) {
	daemon := startDaemon(t, freePorts+`streams:
  two:
    source: %s
    live: true
    fps: 2
    outputs: {found: [detect: {subject: m, timeout: 500ms}, nms: boxes], plain: [resize: {width: 48, height: 32}]}
`, greySource)
	stopDetector := serveUntil(t, daemon.natsURL(), wideBox, nil)
	tab := openTab(chromium, t, daemon.httpURL()+"/#stream=two")
	tab.await(`$$('.views figcaption, .card [data-part="rate"], [data-part="published"] b').map(e => e.textContent)`,
		"2\u00a0fps,found · 2\u00a0fps,plain · 2\u00a0fps,2\u00a0fps")

	// A page that is opened later has not seen the output stop.
	stopDetector()
	tab.until(`/sick for [1-9]/.test(text("#detail .problems"))`, `$(".views .stale")`)
	tab.do(chromedp.Reload())
	tab.until(`$$(".views img").filter(image => image.naturalWidth).length === 2`)
	tab.await(`$$(".views .picture").map(picture => picture.textContent.split(":")[0])`, "Stale,")
	tab.until(`report().then(({time_ns: now, streams: [{outputs: [found]}]}) =>
		text(".views .stale") === "Stale: " + Math.floor((now - found.last_frame_ns) / 1e9) + "\u00a0s old")`)
	tab.until(`text(card("two") + ".picture").startsWith("Stale")`)

	const seconds = `Number(text("#detail .problems").match(/sick for (\d+)/)?.[1])`
	const sickSince = `report().then(({streams: [two]}) => two.sick_since_ns)`
	before, since := tab.eval(seconds), tab.eval(sickSince)
	serveUntil(t, daemon.natsURL(), nil, errors.New("CUDA is <b>out</b> of memory"))
	tab.until(`text("#detail .problem").includes("CUDA is <b>out</b> of memory")`)
	tab.want(seconds+" >= "+before, "true")
	tab.want(sickSince, since)
	tab.until(`text(card("two") + ".problem").includes("CUDA is <b>out</b> of memory")`)
}

func pageShowsEveryMistakeOnAPhone(chromium context.Context, t *testing.T) {
	settings := freePorts + "streams:\n  gate: {source: " + greySource + "}\n" +
		"  dark: {source: " + blackSource + ", expect: {max_black: 100ms}}\n"
	config := configFile(t, settings)
	daemon := start(t, "run", config)
	tab := openTab(chromium, t, daemon.httpURL()+"/#stream=gate")
	tab.resize(375, 667, chromedp.EmulateTouch)
	daemon.reloadWith(config, settings+
		"  a: {source: a.mp4, fsp: 1}\n  b: {source: b.mp4, fps: fast}\n  c: {source: c.mp4, lopo: true}\n")

	tab.until(`document.title.startsWith("1 sick · Bad config")`, `text("#detail h2") === "gate"`)
	tab.want(`$$(".mistakes li").map(line => line.textContent.match(/config.yaml:(\d+):/)[1])`, "6,7,8")
	tab.want(`["#alarm", "#notices summary", ".mistakes li", "#detail h2"].map(isOnTop)`, "true,true,true,true")
	tab.want(`[text("#notices summary"), text("#notices .advice").includes("Next step")]`, "Bad config 3 mistakes,true")
	wantLegiblePage(tab)
	wantTidyAtEveryWidth(tab)

	tab.click("#alarm")
	tab.await(`[$("#detail").hidden, listed("main")]`, "true,dark")
	daemon.reloadWith(config, settings)
	tab.until(`text("#notices") === "" && !/config/i.test(document.title)`)
}
