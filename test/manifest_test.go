package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

// FFmpeg reads manifests with libxml2, which by default writes to stderr itself.
func TestAMalformedDASHManifestGivesAwayNoToken(t *testing.T) {
	t.Parallel()
	const root = `<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" profiles="urn:mpeg:dash:profile:isoff-live:2011">`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, root+"\n<BaseURL>v.mp4?token=hunter2&a=1</BaseURL></MPD>")
	}))
	defer server.Close()
	source := server.URL + "/a.mpd?token=hunter2"
	config := configFilef(t, freePorts+"streams: {a: {source: %[1]q}, b: {source: %[1]q}}", source)
	for _, args := range [][]string{{"probe", source}, {"export", config, "--out", t.TempDir()}} {
		p := start(t, append(args, "--log-level=debug")...)
		p.exits(1, "Unable to parse")
		if p.printed("hunter2") {
			t.Errorf("%s printed the token", args[0])
		}
	}
}
