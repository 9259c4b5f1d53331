package web

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
)

func TestAllowAnonymousAcceptsOnlyKnownNames(t *testing.T) {
	machine, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	const snapshot = "/api/v1/streams/s/snapshot.jpg"
	wide := config.HTTP{Listen: "cams.example:9480", AllowAnonymous: true}
	listed := config.HTTP{Listen: ":9480", AllowAnonymous: true, Hosts: []string{"proxy.example"}}
	metrics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	for _, c := range []struct {
		cfg  config.HTTP
		url  string
		want int
	}{
		{wide, "rebound.example" + snapshot, 403},
		{wide, "rebound.example/api/v1/streams", 403},
		{wide, "rebound.example/", 403},
		{wide, "rebound.example/metrics/.." + snapshot, 307},
		{wide, "discovered.example/metrics", 200},
		{wide, "cams.example:9480/", 200},
		{wide, machine + "/", 200},
		{wide, "192.0.2.1:9480/", 200},
		{listed, "proxy.example/", 200},
		{listed, "discovered.example/metrics", 403},
		{config.HTTP{Listen: "127.0.0.1:9480", AllowAnonymous: true}, "rebound.example/metrics", 403},
	} {
		answer := httptest.NewRecorder()
		handler(c.cfg, nil, nil, metrics).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://"+c.url, nil))
		if answer.Code != c.want || c.want == 403 && !strings.Contains(answer.Body.String(), "http.hosts") {
			t.Errorf("%+v: got %d %.200s", c, answer.Code, answer.Body)
		}
	}
}
