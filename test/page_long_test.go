//go:build long

package test

import "testing"

func TestLongPageReadsLowRatesAsSound(t *testing.T) {
	origin := startDaemon(t, freePorts+"streams: {rare: {source: %s, fps: 0.03}, slow: {source: %[1]s, fps: 0.1}}",
		greySource).httpURL()
	tab := openTab(startChromium(t), t, origin)
	tab.until(`isLoaded(card("rare")) && isLoaded(card("slow"))`)
	tab.eval(`setInterval(() => window.wasUnsound ||= Boolean($(".stale, #sick .card")), 100)`)
	tab.until(`report().then(({streams: [rare]}) => rare.outputs[0].published > 1)`)
	tab.await(`$$('[data-part="rate"]').map(rate => rate.textContent)`, "0.03\u00a0fps,0.1\u00a0fps")
	tab.want(`[window.wasUnsound, isDrawn(card("rare") + ".published")]`, "false,true")
}
