//go:build long

package test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func startPythonDetector(t *testing.T, url, options string) *process {
	command := exec.Command("python", "testdata/large_reply.py", url, options)
	command.Env = append(os.Environ(), "PYTHONPATH=../python")
	return launch(t, command)
}

// detectThreeFrames has tensors and replies that must both be fetched.
func detectThreeFrames(t *testing.T, url, login string) {
	startDaemon(t, "nats: {url: %q, %s}\nhttp: off\n"+
		"streams: {s: {source: %q, pace: false, pipeline: [resize: {width: 800, height: 800}, detect: m]}}",
		url, login, testmedia.Clip(t, "n.mp4", 3, 10)).exits(0, "messages=3")
}

func TestLongPythonSignsInWithCredentials(t *testing.T) {
	options, credentials := operatorMode(t)
	url := testnats.Start(t, options).ClientURL()
	startPythonDetector(t, url, fmt.Sprintf(`{"user_credentials": %q}`, credentials))
	detectThreeFrames(t, url, "credentials: "+credentials)
}

func TestLongPythonDetectorKeepsToItsInboxAndOutlivesErrors(t *testing.T) {
	allow := func(subjects ...string) []*server.User {
		users := usersDenying()
		users[0].Permissions = &server.Permissions{Subscribe: &server.SubjectPermission{Allow: subjects}}
		return users
	}
	broker := testnats.StartReloadable(t, &server.Options{Users: allow("private.>"), MaxPayload: 4 << 20})
	options := `{"user": "reader", "password": "secret", "inbox_prefix": "private"}`
	startPythonDetector(t, broker.ClientURL(), options).await("permissions violation")
	broker.Reload(func(o *server.Options) {
		o.Users = allow("private.>", "m", "_INBOX.workers.m")
		o.MaxPayload = 1 << 20 // which its first reply breaks
	})
	detectThreeFrames(t, broker.ClientURL(), daemonLogin)
}

func TestLongARefusedFileFails(t *testing.T) {
	broker := testnats.Start(t, &server.Options{Users: usersDenying("streamd.frames.>")})
	startDaemon(t, "nats: {url: %q, %s}\nhttp: off\nstreams: {s: %q}",
		broker.ClientURL(), daemonLogin, testmedia.Clip(t, "n.mp4", 3, 10)).
		exits(1, "forbid publishing on streamd.frames.s", "messages=0")
}

// Debian's server pauses a publisher for up to a second for each message to a frozen subscriber.
func TestLongAFrozenSubscriberOnAnOldServer(t *testing.T) {
	program := installed(t, "nats-server", "nats-server")
	if version, _ := exec.Command(program, "--version").Output(); !strings.Contains(string(version), "v2.9.") {
		t.Skipf("%s pauses only briefly", version)
	}
	for setting, stalls := range map[string]bool{"": true, "write_deadline: 1s": false} {
		address := freeAddress(t)
		broker := startProgram(t, program, "-c", write(t, "nats.conf", "listen: "+address+"\n"+setting))
		broker.await("Server is ready")
		p := startDaemon(t, "nats: {url: 'nats://%s'}\nhttp: '127.0.0.1:0'\n"+
			"defaults: {source: 'lavfi:color=s=640x480:r=10', live: true}\nstreams: {a: {}, b: {}}", address)
		p.awaitStream("a", isPublishing)
		testnats.FreezeSubscriber(t, address, "streamd.frames.a")
		if stalls {
			p.await("holds up messages.*streamd.frames.a.*write_deadline")
		}
		broker.await("Slow Consumer")
		losesFrames := func(s status.Stream) bool { return s.Outputs[0].Dropped["nats"]+s.Outputs[0].Dropped["busy"] > 5 }
		if a, b := p.awaitStream("a", isPublishing), p.awaitStream("b", isPublishing); losesFrames(a) != stalls ||
			losesFrames(b) || p.printed("does not answer") {
			t.Errorf("with %q, a dropped %v and b %v", setting, a.Outputs[0].Dropped, b.Outputs[0].Dropped)
		}
		p.terminate()
	}
}
