package test

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

// wantLegiblePage holds all text to the contrast of WCAG AA, in both colour schemes.
func wantLegiblePage(tab *browserTab) {
	const measures = `
		const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(v => v / 255)
			.map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
			.reduce((sum, v, c) => sum + [0.2126, 0.7152, 0.0722][c] * v, 0.05);
		const behind = (e, colour = getComputedStyle(e).backgroundColor) =>
			colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : luminance(colour);
		const contrast = (e, ratio = luminance(getComputedStyle(e).color) / behind(e)) => Math.max(ratio, 1 / ratio);
		const faint = $$("body *").filter(e => e.checkVisibility() && e.firstChild?.data?.trim() && contrast(e) < 4.5);`
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(tab.t, err)
		const verdict = `return [behind(document.body) < 0.5 ? "dark" : "light", ...faint.map(e => e.textContent)];`
		tab.want(`(() => {`+measures+verdict+`})()`, scheme)
	}
}

// wantPlainWords looks for codes and for odd times. A sentence may name a config key, and a plan names stages.
func wantPlainWords(tab *browserTab) {
	tab.t.Helper()
	const labels = `$$("h2, h3, th, dt, td:first-child, button, .state, .about, .failure .quiet, figure")
		.filter(e => e.checkVisibility()).map(e => e.textContent.replace(/\S*\/\S*/g, "")).join(" ")`
	tab.want(labels+`.match(/\w+_\w+/g)`, "null")
	tab.want(`document.body.innerText.match(/\b(undefined|null|NaN|not_found|no_video)\b/g)`, "null")
	const prose = `$$("header, .problem, .about, .failure, td, dd").map(e => e.textContent).join(" ")`
	tab.want(prose+`.match(/ \d+(ms|s|m|h)(\d+[ms])*\b/g)`, "null")
	tab.want(prose+`.match(/(?<!\d{4}, )\d\d:\d\d:\d\d/g)`, "null")
}

// wantTidyAtEveryWidth ends at the width of a laptop.
func wantTidyAtEveryWidth(tab *browserTab) {
	tab.t.Helper()
	const faults = `(() => {
		const isShown = e => e.checkVisibility({visibilityProperty: true}), faults = [], range = new Range();
		for (const pane of $$("html, #top, #notices, main, aside, .card").filter(isShown)) {
			if (pane.scrollWidth > pane.clientWidth) faults.push("too wide: " + pane.cloneNode().outerHTML);
		}
		for (const node of $$("body *").filter(isShown).flatMap(e => [...e.childNodes])) {
			for (const {0: word, index} of node.data?.matchAll(/(?<!\S)[\p{L}\d]{2,16}(?!\S)/gu) ?? []) {
				range.setStart(node, index);
				range.setEnd(node, index + word.length);
				if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) faults.push("broken: " + word);
			}
		}
		for (const target of innerWidth > 960 ? [] : $$("a, button, input, summary").filter(isShown)) {
			if (Math.min(target.offsetWidth, target.offsetHeight) < 44) faults.push("small: " + target.textContent);
		}
		return [innerWidth, ...faults];
	})()`
	for _, width := range []int64{320, 414, 640, 768, 961, 1100, 1920, 1280} {
		tab.resize(width, 800)
		tab.want(faults, fmt.Sprint(width))
	}
}

func pageFindsNamesFirst(chromium context.Context, t *testing.T) {
	origin := startDaemon(t, freePorts+`streams:
  Gate: {source: %s, fps: 1}
  back-gate: {source: %[1]s, fps: 1}
  cafe: {source: %[1]s, fps: 1}
  gate2: {source: %[2]q}
  annex: {source: %[3]q}
  yard: {source: %[2]q}
`, greySource, write(t, "other.mp4", "no video"), write(t, "Gâte-Straße.mp4", "no video")).httpURL()
	tab := openTab(chromium, t, origin)
	tab.until(`listed("#sick") === "annex gate2 yard"`)
	for _, c := range []struct{ filter, want string }{
		{"gate", "Gate gate2 back-gate annex"},
		{" GÂTE ", "Gate gate2 back-gate annex"},
		{"gate back", "back-gate"},
		{"café", "cafe"},
		{"strasse", "annex"},
		{"stopped other.mp4", "gate2 yard"},
		{".*", ""},
	} {
		tab.eval(fmt.Sprintf(`Object.assign($("#filter"), {value: %q}).dispatchEvent(new Event("input"))`, c.filter))
		tab.want(`listed("main")`, c.want)
	}
	tab.click("#nothing button")
	tab.press("gate" + kb.Enter + kb.Enter)
	tab.until(`text("#detail h2") === "Gate"`)

	tab.do(chromedp.Navigate(origin + "/?group=failed"))
	tab.await(`listed("main")`, "annex gate2 yard")
}

func pageShowsALoneStreamLargeAndLively(chromium context.Context, t *testing.T) {
	daemon := startDaemon(t, freePorts+"streams: {default: {source: 'lavfi:color=gray:size=160x90:rate=25', "+
		"pipeline: [letterbox: {width: 160, height: 160}, detect: {subject: m, timeout: 1m}, nms: boxes]}}")
	serveUntil(t, daemon.natsURL(), wideBox, nil)
	// The page gets few reports, so that its pictures cannot owe their pace to them.
	reports := make(chan struct{}, 1)
	tab := openTab(chromium, t, proxyHoldingReports(t, daemon.httpURL(), reports)+"/cameras/")
	testnats.Eventually(t, "the picture has a box and a rate", func() bool {
		if len(reports) == 0 {
			reports <- struct{}{}
		}
		return tab.eval(`$(".card img") && (`+hasBox+`)($(".card img")) && parseFloat(text(".flow")) > 0`) == "true"
	})
	pictures := len(tab.requested(".jpg"))
	testnats.Eventually(t, "several pictures follow one report", func() bool {
		if tab.eval(`text("#outage")`) != "" && len(reports) == 0 { // it has stopped asking for them
			reports <- struct{}{}
			pictures = len(tab.requested(".jpg"))
		}
		return len(tab.requested(".jpg")) > pictures+2
	})

	const picture = `(box => [box.width > 0.9 * innerWidth, box.height > 0.6 * innerHeight, box.bottom <= innerHeight,
		getComputedStyle($(".card img")).objectFit])($(".card img").getBoundingClientRect())`
	close(reports)
	tab.await(picture, "true,true,true,contain")
	wantTidyAtEveryWidth(tab)

	// Only the open stream shows the letterbox's padding.
	tab.click(".card .picture")
	tab.await(`$$(".picture img").map(image => image.naturalHeight)`, "90,160")
	tab.want(`liveBlobs.size`, "2")
}

// Replacement marks, or a label that ran over the edge, would make the names of a pair look the same.
func pageDrawsClassNamesInAnyScript(chromium context.Context, t *testing.T) {
	settings := freePorts + "defaults: {source: 'lavfi:color=gray:size=320x180:rate=1', live: true}\nstreams:\n"
	for i, name := range []string{"Fußgänger", "Fußgönger", "Пешеход", "Пешехол", "Fußgänger"} {
		settings += fmt.Sprintf("  cam%d: {pipeline: [detect: {subject: m, timeout: 1m}, "+
			"nms: {format: boxes, names: [%s]}]}\n", i, name)
	}
	daemon := start(t, "run", configFile(t, settings))
	atTheEdge := maps.Clone(wideBox)
	atTheEdge["boxes"] = tensor.Of([]float32{310, 0, 320, 90}, 1, 1, 4)
	serveUntil(t, daemon.natsURL(), atTheEdge, nil)
	tab := openTab(chromium, t, daemon.httpURL())
	tab.until(`$$("#sound img").filter(image => image.naturalWidth === 320).filter(` + hasBox + `).length === 5`)
	tab.await(`$$("#sound img").map(image => pixelsOf(image).join()).map((look, _, all) => all.indexOf(look))`,
		"0,1,2,3,0")
}
