package rtsp_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// keptCamera has a session timeout, and counts the keepalives that it has agreed to.
func keptCamera(t *testing.T, timeout string, quirks ...testmedia.Quirk) (*testmedia.OddCamera, *atomic.Int64) {
	var kept atomic.Int64
	counting := testmedia.Quirk{Answer: func(v *testmedia.Visit, r *testmedia.Request, a *testmedia.Answer) {
		if r.Method == "SETUP" && a.Status == 200 {
			a.Set("Session", v.Session+";timeout="+timeout)
		}
		isKeepalive := r.Method == "OPTIONS" || strings.HasSuffix(r.Method, "_PARAMETER")
		if isKeepalive && a.Status == 200 && r.Header.Get("Session") == v.Session {
			kept.Add(1)
		}
	}}
	camera := &testmedia.OddCamera{Quirks: append(quirks, counting), Pace: 50 * time.Millisecond}
	return camera.Start(t), &kept
}

// atKeepalives refuses all but one method, and then does something more.
func atKeepalives(but string, then func(*testmedia.Visit)) testmedia.Quirk {
	return testmedia.Quirk{Answer: func(v *testmedia.Visit, r *testmedia.Request, a *testmedia.Answer) {
		if v.Transport != "" && r.Method != "SETUP" && r.Method != "PLAY" && r.Method != but {
			a.Refuse(501, "Not Implemented")
			then(v)
		}
	}}
}

func TestKeepalivesGetThrough(t *testing.T) {
	t.Parallel()
	for _, quirk := range []testmedia.Quirk{
		testmedia.Digest{QOP: "auth", Uses: 1}.Quirk("a stale nonce"),
		testmedia.Digest{Uses: 1, Silent: true}.Quirk("a changed nonce"),
		atKeepalives("SET_PARAMETER", func(*testmedia.Visit) {}),
	} {
		t.Run(quirk.Name, func(t *testing.T) {
			t.Parallel()
			camera, kept := keptCamera(t, "1", quirk)
			View(t, byOurClient(camera, "TCP"))
			testnats.Eventually(t, "keepalives are agreed to", func() bool { return kept.Load() >= 2 })
			if camera.WrongLogins.Load() > 0 {
				t.Error("a login was wrong")
			}
		})
	}
}

func TestAKeepaliveThatEndsTheSessionIsNotSentAgain(t *testing.T) {
	t.Parallel()
	camera, kept := keptCamera(t, "2", atKeepalives("OPTIONS", (*testmedia.Visit).Close))
	v := View(t, byOurClient(camera, "TCP"))
	v.WantFailure(failure.Disconnected, "ended")
	v.Again()
	testnats.Eventually(t, "a keepalive is agreed to", func() bool { return kept.Load() >= 1 })
}

func TestKeepalivesComeSoonerAfterASessionThatEndedEarly(t *testing.T) {
	t.Parallel()
	camera, kept := keptCamera(t, "60")
	v := View(t, byOurClient(camera, "TCP"))
	disconnect := camera.Viewer()
	v.Until(30)
	disconnect()
	v.WantFailure(failure.Disconnected, "ended")
	v.Again()
	start := time.Now()
	testnats.Eventually(t, "a keepalive is agreed to", func() bool { return kept.Load() >= 1 })
	if waited := time.Since(start); waited > 19*time.Second {
		t.Errorf("the first keepalive came after %s", waited)
	}
}
