package test

import (
	"context"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

func startCameraForFFmpeg(t *testing.T) *testmedia.OddCamera {
	quirks := []testmedia.Quirk{testmedia.GarblesOurAnswers}
	return (&testmedia.OddCamera{Quirks: quirks, Pace: 20 * time.Millisecond}).Start(t)
}

func TestProbeSaysThatFFmpegsClientPlays(t *testing.T) {
	t.Parallel()
	camera := startCameraForFFmpeg(t)
	start(t, "probe", camera.URL).exits(0, "client       FFmpeg's, which delays each frame", "over the limit")
	start(t, "probe", "--json", camera.URL).exits(0, `"ok":true`, `"fallback":"the answer is not RTSP`)
}

func pageSaysThatFFmpegsClientPlays(chromium context.Context, t *testing.T) {
	daemon := startDaemon(t, `
nats: {listen: '127.0.0.1:0'}
http: {listen: '127.0.0.1:0'}
streams: {odd: {source: %q, pipeline: [resize: {width: 32, height: 32}]}}
`, startCameraForFFmpeg(t).URL)
	daemon.await(`msg="playing through FFmpeg's RTSP client, which delays.* because="(the answer)`)
	if stream := daemon.awaitStream("odd", isPublishing); stream.Problem != "" || stream.Reconnects != 0 {
		t.Errorf("got %+v", stream)
	}
	tab := openTab(chromium, t, daemon.httpURL()+"/#stream=odd")
	tab.until(`text(card("odd")).includes("by FFmpeg's client")`,
		`text("#detail").includes("until the next, because the answer is not RTSP")`)
}
