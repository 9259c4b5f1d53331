package test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestProbeSaysWhatToWriteForTheUsualFirstTries(t *testing.T) {
	camera := (&testmedia.Camera{Username: "viewer", Password: "right"}).Start(t)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="camera"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer web.Close()
	const noLogin = "none was given, so set username and password"
	for source, advice := range map[string]string{"0": "/dev/video0", camera.URL: noLogin, web.URL: noLogin} {
		start(t, "probe", source).exits(1, advice)
	}
	got := probeJSON(t, 1, camera.URL, "--username", "viewer", "--password-file", write(t, "password", "wrong"))
	if cause, _ := got["cause"].(string); got["reason"] != "unauthorized" || strings.Contains(cause, noLogin) {
		t.Errorf("of a wrong password it says %v", got)
	}
}
