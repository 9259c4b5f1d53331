package test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testnats"
)

// smallPicture is a source that costs next to nothing, and never ends.
const smallPicture = "lavfi:testsrc2=s=64x48:r=10"

// request takes headers as names and values in turn.
func request(t *testing.T, with *http.Client, url string, headers ...string) (code int, body []byte) {
	t.Helper()
	asked, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	for pair := range slices.Chunk(headers, 2) {
		asked.Header.Set(pair[0], pair[1])
	}
	asked.Host = asked.Header.Get("Host")
	answer, err := with.Do(asked)
	must(t, err)
	defer answer.Body.Close()
	body, err = io.ReadAll(answer.Body)
	must(t, err)
	return answer.StatusCode, body
}

func (p *process) get(path string, headers ...string) (code int, body []byte) {
	p.t.Helper()
	return request(p.t, http.DefaultClient, p.httpURL()+path, headers...)
}

func (p *process) report() status.Report {
	_, body := p.get("/api/v1/streams")
	return fromJSON[status.Report](p.t, body)
}

// awaitStream returns the stream once something holds of it.
func (p *process) awaitStream(name string, holds func(status.Stream) bool) (stream status.Stream) {
	p.t.Helper()
	defer func() {
		if p.t.Failed() {
			p.t.Logf("it was %+v", stream)
		}
	}()
	testnats.Eventually(p.t, "the stream "+name+" is as wanted", func() bool {
		code, body := p.get("/api/v1/streams/" + name)
		stream = fromJSON[status.Stream](p.t, body)
		return code == http.StatusOK && holds(stream)
	})
	return stream
}

func isPublishing(s status.Stream) bool { return s.State == status.Playing && s.LastFrame != 0 }

// metric returns -1 for a series that is not there.
func (p *process) metric(series string) float64 {
	_, body := p.get("/metrics")
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindSubmatch(body)
	if match == nil {
		return -1
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	must(p.t, err)
	return value
}

func (p *process) awaitMetric(series string, value float64) {
	p.t.Helper()
	testnats.Eventually(p.t, fmt.Sprint(series, " is ", value), func() bool { return p.metric(series) == value })
}

func (p *process) snapshot(path string) image.Image {
	p.t.Helper()
	code, body := p.get("/api/v1/streams/" + path)
	picture, err := jpeg.Decode(bytes.NewReader(body))
	if err != nil {
		p.t.Fatalf("%s: %d %s", path, code, body)
	}
	return picture
}

func TestTheAPISaysWhichStreamIsSickAndWhy(t *testing.T) {
	dead := fmt.Sprintf("rtsp://admin:hunter22@127.0.0.1:%d/token-in-path", testnats.FreePort(t))
	p := startDaemon(t, freePorts+`streams:
  red:
    source: 'lavfi:color=red:s=64x48:r=10'
    outputs:
      big: [letterbox: {width: 128, height: 128}, to_dtype: {dtype: float32, scale: true},
            normalize: {mean: 0.5, std: 0.2}, layout: nchw]
      small: {fps: 2}
  dead: %q
  gone: gone.mp4
  unheard: {source: %q, pipeline: [detect: models.none]}`, dead, smallPicture)

	red := p.awaitStream("red", func(s status.Stream) bool {
		return s.FPS > 0 && s.Outputs[1].Dropped["fps"] > 0 && slices.Max(append(s.History.Published, 0)) > 0
	})
	big := red.Outputs[0]
	if red.Problem != "" || red.Frame != "64x48" || big.Subject != "streamd.frames.red.big" ||
		!strings.Contains(big.Plan[0], "letterbox") {
		t.Errorf("got %+v", red)
	}
	p.awaitStream("dead", func(s status.Stream) bool {
		return s.State == status.Reconnecting && s.Reconnects > 1 &&
			s.Problem == s.LastFailure.Cause && s.LastFailure.Reason == "unreachable"
	})
	p.awaitStream("gone", func(s status.Stream) bool {
		return s.State == status.Failed && s.LastFailure.Reason == "not_found"
	})
	for _, path := range []string{"/api/v1/streams", "/metrics"} {
		if _, body := p.get(path); regexp.MustCompile("hunter22|token-in-path").Match(body) {
			t.Errorf("%s holds a secret: %s", path, body)
		}
	}
	if code, _ := p.get("/readyz"); code != http.StatusOK {
		t.Errorf("with a dead camera, /readyz answers %d", code)
	}

	picture := p.snapshot("red/snapshot.jpg")
	if r, g, _, _ := picture.At(64, 64).RGBA(); picture.Bounds().Dx() != 128 || r>>8 < 240 || g>>8 > 15 {
		t.Errorf("the picture is %v, and its middle %v", picture.Bounds(), picture.At(64, 64))
	}
	if size := p.snapshot("red/snapshot.jpg?output=small&width=32").Bounds().Size(); size != image.Pt(32, 24) {
		t.Errorf("the thumbnail is %v", size)
	}
	for path, want := range map[string]int{
		"x": 404, "x/snapshot.jpg": 404, "red/snapshot.jpg?output=x": 404,
		"red/snapshot.jpg?width=wide": 400, "dead/snapshot.jpg": 503, "gone/snapshot.jpg": 503,
	} {
		code, body := p.get("/api/v1/streams/" + path)
		if code != want || fromJSON[map[string]string](t, body)["error"] == "" {
			t.Errorf("%s: got %d %s, want %d", path, code, body, want)
		}
	}
	for _, series := range []string{
		`streamd_stream_state{state="playing",stream="red"}`,
		`streamd_stream_state{state="failed",stream="gone"}`,
		`streamd_stream_reconnects_total{stream="dead"}`,
		`streamd_stream_frames_received_total{stream="red"}`,
		`streamd_stream_frames_dropped_total{output="small",reason="fps",stream="red"}`,
		`streamd_stream_frame_age_seconds_sum{output="big",stream="red"}`,
		`streamd_stream_link_seconds_sum{link="decode",output="",stream="red"}`,
		`streamd_stream_link_seconds_sum{link="pass_1",output="big",stream="red"}`,
		`streamd_stream_link_seconds_sum{link="publish",output="big",stream="red"}`,
	} {
		if p.metric(series) <= 0 {
			t.Errorf("%s is %v", series, p.metric(series))
		}
	}
	p.awaitMetric(`streamd_stream_queue_depth{output="small",queue="under_way",stream="red"}`, 0)
	p.awaitStream("unheard", func(s status.Stream) bool { return strings.Contains(s.Problem, "no detector answers") })
	p.terminate()
}

func TestReadinessFollowsNATS(t *testing.T) {
	port := testnats.FreePort(t)
	p := startDaemon(t, "nats: {url: 'nats://127.0.0.1:%d'}\nhttp: '127.0.0.1:0'\nstreams: {s: %q}", port, smallPicture)
	address := strings.TrimPrefix(p.httpURL(), "http://")
	start(t, "health", "--http-listen", address).exits(0, "degraded")
	start(t, "health", "--ready", configFile(t, "streams: mistaken\nhttp: "+address)).exits(1, "NATS is unreachable")
	p.awaitStream("s", func(s status.Stream) bool { return strings.Contains(s.Problem, "NATS") })
	testnats.Start(t, &server.Options{Port: port})
	p.awaitMetric("streamd_nats_connected", 1)
	start(t, "health", "--ready", "--http-listen", address).exits(0, "ready")
	start(t, "health", configFile(t, "streams: [unclosed"), "--http-listen", address).exits(0, "config.yaml:", "ok")
	p.terminate()
	start(t, "health", "--http-listen", address).exits(1, "refused")
}

func TestWhoMayUseHTTP(t *testing.T) {
	const basic, asPassword = "Basic YW5uOnNlc2FtZQ==", "Basic OnNlc2FtZQ==" // ann:sesame, and :sesame
	type attempt struct {
		headers []string
		want    int
	}
	for keys, attempts := range map[string][]attempt{
		"": {
			{nil, 200},
			{[]string{"Host", "localhost:1"}, 200},
			{[]string{"Host", "[::1]:1"}, 200},
			{[]string{"Host", "rebound.example"}, 403},
			{[]string{"Host", "localhost.example"}, 403},
			{[]string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image"}, 403},
			{[]string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "empty"}, 403},
			{[]string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
		},
		"hosts: [Proxy.example]": {{[]string{"Host", "proxy.example:443"}, 200}, {[]string{"Host", "other.example"}, 403}},
		"token: sesame": {
			{nil, 401},
			{[]string{"Authorization", "Bearer sesame", "Host", "any.example"}, 200},
			{[]string{"Authorization", asPassword}, 200},
			{[]string{"Authorization", "Bearer "}, 401},
		},
		"username: ann, password: sesame": {
			{nil, 401},
			{[]string{"Authorization", basic}, 200},
			{[]string{"Authorization", asPassword}, 401},
			{[]string{"Authorization", "Bearer sesame"}, 401},
		},
	} {
		const config = "nats: {listen: '127.0.0.1:0'}\nhttp: {listen: '127.0.0.1:0', %s}\nstreams: {s: %q}"
		p := startDaemon(t, config, keys, smallPicture)
		for _, a := range attempts {
			codes := map[string]int{"/": a.want, "/metrics": a.want, "/api/v1/streams": a.want, "/healthz": 200, "/readyz": 200}
			for path, want := range codes {
				if code, body := p.get(path, a.headers...); code != want {
					t.Errorf("with %q, %s and %q: got %d %.200s, want %d", keys, path, a.headers, code, body, want)
				}
			}
		}
		p.terminate()
	}
	start(t, "run", "--source", smallPicture, "--http-listen", ":0").exits(2, "http.allow_anonymous")
}

func TestBothServersSpeakTLSAndTakeARenewedCertificate(t *testing.T) {
	cert, key, first := selfSigned(t)
	config := configFilef(t, `nats: {listen: '127.0.0.1:0', tls: {cert: %q, key: %q}}
http: {listen: '127.0.0.1:0', tls: {cert: %[1]q, key: %[2]q}}
streams: {s: %q}`, cert, key, smallPicture)
	p := start(t, "run", config)
	trusting := &tls.Config{RootCAs: first.ClientCAs}
	listen(t, p.natsURL(), "streamd.frames.s", nats.Secure(trusting))()
	code, _ := request(t, &http.Client{Transport: &http.Transport{TLSClientConfig: trusting}}, p.httpURL()+"/metrics")
	if code != http.StatusOK {
		t.Errorf("got %d", code)
	}
	if conn, err := nats.Connect(strings.Replace(p.natsURL(), "tls:", "nats:", 1)); err == nil {
		conn.Close()
		t.Error("a client got in without TLS")
	}
	start(t, "tap", "--config", config, "--url", p.natsURL(), "--count", "1").exits(0)
	start(t, "health", config, "--http-listen", strings.TrimPrefix(p.httpURL(), "https://")).exits(0)

	newCert, newKey, second := selfSigned(t)
	must(t, os.Rename(newCert, cert))
	must(t, os.Rename(newKey, key))
	testnats.Eventually(t, "it serves the new certificate", func() bool {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(p.httpURL(), "https://"), &tls.Config{RootCAs: second.ClientCAs})
		return err == nil && conn.Close() == nil
	})
	p.terminate()
	must(t, os.Remove(key))
	start(t, "run", config).exits(1, "http.tls", "no such file")
}
