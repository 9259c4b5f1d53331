package test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

const (
	greySource  = "'lavfi:color=gray:size=96x64:rate=5'"
	blackSource = "'lavfi:color=black:size=96x64:rate=5'"
	markup      = `<img id=planted src=x onerror=alert(1)>`
	hasBox      = `image => hasPixel(image, [0, 230, 118])`
)

var wideBox = outputs{
	"boxes":   tensor.Of([]float32{8, 24, 80, 56}, 1, 1, 4),
	"scores":  tensor.Of([]float32{0.5}, 1, 1),
	"classes": tensor.Of([]int32{0}, 1, 1),
}

func (p *process) reloadWith(config, settings string) {
	p.t.Helper()
	replaceFile(p.t, config, settings)
	must(p.t, p.Process.Signal(syscall.SIGHUP))
}

// The cases share a browser, and run side by side since they mostly wait for the page's next refresh.
func TestPage(t *testing.T) {
	chromium := startChromium(t)
	for name, check := range map[string]func(context.Context, *testing.T){
		"SaysWhichStreamIsSickAndWhy":       pageSaysWhichStreamIsSickAndWhy,
		"GivesANextStepForEveryCause":       pageGivesANextStepForEveryCause,
		"DatesEachOutputAndItsSickness":     pageDatesEachOutputAndItsSickness,
		"ShowsEveryMistakeOnAPhone":         pageShowsEveryMistakeOnAPhone,
		"FindsNamesFirst":                   pageFindsNamesFirst,
		"ShowsALoneStreamLargeAndLively":    pageShowsALoneStreamLargeAndLively,
		"DrawsClassNamesInAnyScript":        pageDrawsClassNamesInAnyScript,
		"KeepsAHiddenTabsTitleTrue":         pageKeepsAHiddenTabsTitleTrue,
		"SaysHowToStartAStoppedStream":      pageSaysHowToStartAStoppedStream,
		"WorksOverTLS":                      pageWorksOverTLS,
		"WorksBehindAProxyThatEndsTLS":      pageWorksBehindAProxyThatEndsTLS,
		"SaysThatFFmpegsClientPlays":        pageSaysThatFFmpegsClientPlays,
		"KeepsMarkupAsText":                 pageKeepsMarkupAsText,
		"MarksWhatIsOldBehindAProxy":        pageMarksWhatIsOldBehindAProxy,
		"StaysPutAndFrugalWith200Streams":   pageStaysPutAndFrugalWith200Streams,
		"ShowsAWholeCluster":                pageShowsAWholeCluster,
		"OfAnotherOriginCannotUseTheDaemon": pageOfAnotherOriginCannotUseTheDaemon,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(chromium, t)
		})
	}
}

func pageSaysWhichStreamIsSickAndWhy(chromium context.Context, t *testing.T) {
	natsURL := stockServer(t)
	locked := (&testmedia.Camera{Codec: "h264", Username: "viewer", Password: "right"}).Start(t)
	serve(t, natsURL, "m", func(*client.Message) (outputs, error) { return wideBox, nil })
	origin := startDaemon(t, `
nats: {url: %q}
http: {listen: '127.0.0.1:0'}
streams:
  cam10: {source: %[2]s}
  cam2:
    source: %[2]s
    outputs: {plain: [resize: {width: 48, height: 32}], found: [detect: {subject: m, timeout: 1m}, nms: boxes]}
  dark: {source: %s, expect: {max_black: 1s, min_fps: 0.01}}
  locked: {source: %q, username: viewer, password: wrong}
  unheard: {source: %[2]s, live: true, pipeline: [detect: {subject: nobody, timeout: 100ms}, nms: boxes]}
`, natsURL, greySource, blackSource, locked.URL).httpURL()
	tab := openTab(chromium, t, origin+"/#stream=locked")

	tab.until(`text("#detail .failure").includes("refused the username or password")`)
	tab.want(`/Login refused · \d+\ss ago/.test(text("#detail .failure"))`, "true")
	tab.await(`text(card("locked") + ".picture")`, "No picture")
	tab.want(`text(".charts")`, "")
	tab.press(kb.Escape)
	tab.want(`[$("#detail").hidden, location.hash, document.activeElement.textContent]`, "true,,locked")

	tab.until(`listed("#sick") === "dark locked unheard"`,
		`isLoaded(card("cam2"))`, `isDrawn(card("cam2") + ".published")`)
	tab.await(`listed("main")`, "dark locked unheard cam2 cam10")
	tab.await(`[text("#verdict"), document.title.startsWith("3 sick")]`, "3 of 5 streams are sick,true")
	tab.await(`text(card("unheard") + ".problem").endsWith("no detector answers on nobody")`, "true")
	tab.await(`$$(card("cam2") + "img").map(`+hasBox+`)`, "true")

	tab.press("j\r")
	tab.until(`text("#detail h2") === "unheard"`, `isDrawn(".charts figure:last-child .dropped")`,
		`/^No answer\|No detector answered in time.*\|[1-9]/m.test(rows(".output"))`)
	tab.want(`isDrawn("#detail .published")`, "false")
	tab.press("j")
	tab.until(`isLoaded(".views > :nth-child(1)") && isLoaded(".views > :nth-child(2)")`,
		`isDrawn("#detail .published")`)
	const describeView = `view => [view.textContent.split(" ")[0], view.querySelector("img").naturalWidth,
		(` + hasBox + `)(view.querySelector("img"))]`
	tab.await(`$$(".views figure").map(`+describeView+`).sort()`,
		"found,96,true,plain,48,false")
	const details = `["streamd.frames.cam2.plain", "streamd.detections.cam2.found", "pass 1: ", "resize", "96×64"]`
	tab.await(details+`.filter(words => !text("#detail").includes(words))`, "")
	tab.await(`$$(".stale").length`, "0")

	tab.click(`[data-stream="dark"] .picture`)
	const expectations = `/^Rate of at least 0.01.fps\|not breached\|0\nBlack for at most 1.s\|the picture .*black.*\|1$/`
	tab.until(expectations + `.test(rows(".expectations"))`)
	wantLegiblePage(tab)

	tab.press(kb.Escape + "/PASSWORD refused")
	tab.want(`listed("main")`, "locked")
	tab.press("x")
	tab.click("#nothing button")
	tab.click(`#groups [value="playing"]`)
	tab.press("/a")
	tab.wantOnlySoundRequestsTo(origin)
	tab.do(chromedp.Reload())
	tab.until(`listed("main") === "cam2 cam10" && $("#filter").value === "a"`)
}

func pageKeepsMarkupAsText(chromium context.Context, t *testing.T) {
	natsURL := stockServer(t)
	settings := fmt.Sprintf("nats: {url: %q}\nhttp: {listen: '127.0.0.1:0'}\nstreams: {sound: %s, odd: %q}\n",
		natsURL, greySource, write(t, markup+".mp4", "no video"))
	config := write(t, markup+".yaml", settings) // a mistake names the file
	daemon := start(t, "run", config)
	tab := openTab(chromium, t, daemon.httpURL()+"/#stream=odd")
	says := func(selector string) string { return fmt.Sprintf("text(%s).includes(%q)", selector, markup) }
	daemon.reloadWith(config, fmt.Sprintf("%s%q: 1\n", settings, markup))

	tab.until(says(`card("odd")`), says(`"#detail"`), says(`".mistakes"`))
	tab.want(`$("#planted")`, "null")
	tab.eval(fmt.Sprintf(`location.hash = "stream=" + encodeURIComponent(%q)`, markup))
	tab.until(says(`"#detail h2"`), `text("#detail .notice") === "There is no stream of this name."`)
	tab.want(`$("#planted")`, "null")
	tab.wantOnlySoundRequestsTo(daemon.httpURL())
}

func pageShowsAWholeCluster(chromium context.Context, t *testing.T) {
	natsURL := testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL()
	node := func(name, more string) *process {
		return startDaemon(t, `
nats: {url: %q}
http: {listen: '127.0.0.1:0'}
cluster: {name: depot, node: %[2]s, labels: [%[2]s]}
streams:
  gate: {source: %[3]s, requires: [north]}
  dock: {source: %[3]s, requires: [south]}
  roof: {source: %[3]s, requires: [above]%s}
`, natsURL, name, greySource, more)
	}
	north, south := node("north", ""), node("south", ", fps: 1")
	tab := openTab(chromium, t, north.httpURL())
	tab.until(`isLoaded(card("gate"))`, `isLoaded(card("dock"))`, `listed("#sick") === "roof"`,
		`/^The nodes' configs differ: \w+ on north; \w+ on south\.$/.test(text("#configs"))`,
		`text(card("roof") + ".problem").includes("it requires above")`)
	tab.await(`[text("#origin"), text(card("dock") + '[data-part="node"]')]`, "cluster depot, from north,south")
	wantPlainWords(tab)
	tab.click(".node:nth-child(2) button")
	tab.want(`listed("main")`, "dock")
	tab.click(".node:nth-child(2) button")

	must(t, south.Process.Kill())
	tab.until(`listed("#sick") === "dock roof"`, `text(card("dock") + ".picture").startsWith("Stale")`)
	tab.want(`text("#outage")`, "")
}

func pageOfAnotherOriginCannotUseTheDaemon(chromium context.Context, t *testing.T) {
	origin := start(t, "run", configFile(t, freePorts+"streams: {gate: "+greySource+"}")).httpURL()
	attempts := fmt.Sprintf(`Promise.all([
		fetch(%[1]q).then(answer => answer.json()).then(() => "read", () => "refused"),
		fetch(%[1]q, {mode: "no-cors"}).then(() => "read", () => "refused"),
		Object.assign(new Image(), {src: %[2]q}).decode().then(() => "read", () => "refused"),
	])`, origin+"/api/v1/streams", origin+"/api/v1/streams/gate/snapshot.jpg")
	tab := openTab(chromium, t, origin)
	tab.until(`isLoaded(card("gate"))`)
	tab.want(attempts, "read,read,read")

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><title>Other</title>")
	}))
	defer other.Close()
	sameSite, otherSite := other.URL, strings.Replace(other.URL, "127.0.0.1", "localhost", 1)
	for _, address := range []string{sameSite, otherSite} {
		tab.do(chromedp.Navigate(address))
		tab.want(attempts, "refused,refused,refused")
	}
}
