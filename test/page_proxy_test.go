package test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// proxyName leads to 127.0.0.1 in the tests' browser.
const proxyName = "cameras.test"

// newProxy serves a daemon under /cameras and nowhere else. As is common, it swaps that prefix for a slash.
func newProxy(t *testing.T, origin string, around func(http.ResponseWriter, *http.Request, func())) *httptest.Server {
	target, err := url.Parse(origin)
	must(t, err)
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Path = target.Scheme, target.Host, "/"+r.In.URL.Path
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		around(w, request, func() { forward.ServeHTTP(w, request) })
	})
	proxy := httptest.NewUnstartedServer(http.StripPrefix("/cameras", handler))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return proxy
}

func proxyTo(t *testing.T, origin string, around func(*http.Request, func())) string {
	proxy := newProxy(t, origin, func(_ http.ResponseWriter, r *http.Request, forward func()) { around(r, forward) })
	proxy.Start()
	return proxy.URL
}

// proxyHoldingReports lets one report through for each turn, and all once the turns are closed.
func proxyHoldingReports(t *testing.T, origin string, turns <-chan struct{}) string {
	return proxyTo(t, origin, func(request *http.Request, forward func()) {
		if request.URL.Path == "/api/v1/streams" {
			select {
			case <-turns:
			case <-request.Context().Done():
			}
		}
		forward()
	})
}

// browserCertificate returns the files of one. Browsers refuse the Ed25519 keys of testmedia's.
func browserCertificate(t *testing.T) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{proxyName}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return write(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))),
		write(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})))
}

func pageWorksOverTLS(chromium context.Context, t *testing.T) {
	cert, key := browserCertificate(t)
	for login, keys := range map[string]string{
		"": "", "ops:secret@": "username: ops, password: secret", "anyone:secret@": "token: secret",
	} {
		origin := startDaemon(t, "nats: {listen: '127.0.0.1:0'}\nstreams: {gate: %s}\n"+
			"http: {listen: '127.0.0.1:0', tls: {cert: %q, key: %q}, %s}", greySource, cert, key, keys).httpURL()
		tab := openTab(chromium, t, strings.Replace(origin, "https://", "https://"+login, 1)+"/#stream=gate")
		tab.until(`isLoaded("#detail")`, `text("#updated").startsWith("Live")`)
		tab.want(`location.protocol`, "https:")
		tab.wantOnlySoundRequestsTo(origin)
	}
}

func pageWorksBehindAProxyThatEndsTLS(chromium context.Context, t *testing.T) {
	daemon := startDaemon(t, "nats: {listen: '127.0.0.1:0'}\nhttp: {listen: '127.0.0.1:0', hosts: [%s]}\n"+
		"streams: {gate: %s}", proxyName, greySource)
	var fault atomic.Pointer[http.HandlerFunc]
	proxy := newProxy(t, daemon.httpURL(), func(w http.ResponseWriter, request *http.Request, forward func()) {
		if answer := fault.Load(); answer != nil {
			(*answer)(w, request)
		} else {
			forward()
		}
	})
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	origin := strings.Replace(proxy.URL, "127.0.0.1", proxyName, 1)
	tab := openTab(chromium, t, origin+"/cameras/")
	tab.until(`isLoaded(card("gate"))`)
	tab.wantOnlySoundRequestsTo(origin)

	tab.eval(`location.href = "/cameras?filter=ga#stream=gate"`)
	testnats.Eventually(t, "the slash is added", func() bool { return len(tab.requested("/cameras/main.js")) == 2 })
	tab.forgive("/cameras?filter") // until then, the browser may look for the page's files in the wrong place
	tab.until(`location.href.endsWith("/cameras/?filter=ga#stream=gate") && isLoaded("#detail")`)

	page := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			fmt.Fprint(w, "<!doctype html><title>Proxy</title>")
		}
	}
	for _, c := range []struct {
		answer http.HandlerFunc
		want   string
	}{
		{page(http.StatusOK), "perhaps with its login page. Reload to log in again."},
		{page(http.StatusBadGateway), "The proxy cannot reach the daemon (HTTP status 502). Check that streamd is running."},
		{http.RedirectHandler(proxy.URL+"/login", http.StatusFound).ServeHTTP, "perhaps with its login page"},
		{page(http.StatusNotFound), "Check that it forwards every path"},
	} {
		fault.Store(&c.answer)
		tab.until(fmt.Sprintf(`text("#outage").includes(%q)`, c.want))
		tab.want(`[text("#updated").startsWith("Not updated"), isLoaded("#detail")]`, "true,true")
	}
	fault.Store(nil)
	tab.until(`text("#outage") === "" && !$(".stale")`)
}

func pageMarksWhatIsOldBehindAProxy(chromium context.Context, t *testing.T) {
	camera := (&testmedia.Camera{Codec: "h264"}).Start(t)
	daemon := startDaemon(t,
		"nats: {listen: '127.0.0.1:0'}\nhttp: {listen: '127.0.0.1:0', username: ops, password: secret}\n"+
			"streams: {gate: {source: %q, stall_timeout: 10m}, yard: %s}", camera.URL, greySource)
	proxy := proxyTo(t, daemon.httpURL(), func(_ *http.Request, forward func()) { forward() })
	disconnect := camera.Viewer()
	camera.Send(0, 9)
	tab := openTab(chromium, t, strings.Replace(proxy, "//", "//ops:secret@", 1)+"/cameras/")
	tab.until(`isLoaded(card("gate"))`, `isLoaded(card("yard"))`, `text("#updated").startsWith("Live")`)
	tab.click(`[data-stream="gate"] .picture`)
	tab.until(`isLoaded("#detail")`)
	tab.wantOnlySoundRequestsTo(proxy)

	camera.Set(testmedia.Down)
	disconnect()
	tab.until(`listed("#sick") === "gate"`, `/^Stale: \d+\ss old$/.test(text(card("gate") + ".picture"))`,
		`text("#detail .picture").startsWith("Stale")`)
	tab.await(`[isLoaded(card("gate")), text(card("yard") + ".picture"), text("#outage")]`, "true,,")

	const marks = `[text("#updated").split(" ")[0],
		getComputedStyle($(card("yard") + ".picture"), "::after").content, getComputedStyle($("main")).filter]`
	must(t, daemon.Process.Signal(syscall.SIGSTOP))
	tab.until(`/The daemon does not answer.*All that is below is as it was on/.test(text("#outage"))`,
		`document.title.startsWith("No answer")`)
	tab.want(marks, `Not,"Stale",grayscale(1)`)
	must(t, daemon.Process.Signal(syscall.SIGCONT))
	tab.until(`text("#outage") === ""`)
	tab.await(marks, "Live,none,none")
	must(t, daemon.Process.Kill())
	tab.until(`text("#outage").includes("HTTP status 502")`)
}
