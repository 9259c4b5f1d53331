//go:build long

package test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

const (
	soakUsername, soakPassword = "viewer", "p@ss:/#"
	soakLogin                  = "username: " + soakUsername + ", password: '" + soakPassword + "', tls_verify: false"
)

// soakStarter starts a camera's device, and returns its URL.
type soakStarter func(*soakCamera) string

// newSoakCamera returns the nth of a cycle of kinds.
func newSoakCamera(t *testing.T, n int, film func(testmedia.Footage) *testmedia.Footage) *soakCamera {
	sizes := func(codec, tuning string) []*testmedia.Footage {
		return []*testmedia.Footage{
			film(testmedia.Footage{Codec: codec, Size: "640x360", Tuning: tuning}),
			film(testmedia.Footage{Codec: codec, Size: "320x192", Tuning: tuning}),
		}
	}
	both := func(tuning string) []*testmedia.Footage {
		return append(sizes("h264", tuning), sizes("hevc", tuning)...)
	}
	jpegs, rtsp := sizes("mjpeg", ""), rtspStarter(t, nil)
	kinds := []struct {
		kind, keys string
		footage    []*testmedia.Footage
		start      soakStarter
	}{
		{"rtsp", "", append(both(""), jpegs...), rtsp},
		{"rtsp udp", "rtsp_transport: udp", both(""), rtsp},
		{"http mjpeg", "", jpegs, webStarter(t, &testmedia.WebCamera{})},
		{"rtsps", "", both(""), rtspStarter(t, testmedia.NewCertificate(t))},
		{"rtsp b-frames", "", both("bframes=2:open-gop=1"), rtsp},
		{"udp mpeg-ts", "", both(""), broadcastStarter(t)},
		{"rtsp marking", "damaged: publish", both(""), rtsp},
		{"hls", "", both(""), webStarter(t, &testmedia.WebCamera{})},
		{"rtsp intra refresh", "", sizes("h264", "intra-refresh=1:ref=1"), rtsp}, // x265 marks no recovery points
		{"rtsp fps 2", "fps: 2", both(""), rtsp},
		{"https mjpeg", "", jpegs, webStarter(t, &testmedia.WebCamera{TLS: testmedia.NewCertificate(t)})},
		{"rtsp mjpeg udp", "rtsp_transport: udp", jpegs, rtsp},
		{"rtsp quirky", "rtsp_client: streamd", both("slices=3"), oddStarter(t,
			"the marker on every slice", "packets of unknown types", "AAC with no config", "CSeq is always 1",
			"zeros between packets", "sender reports of zero", "padding")},
		{"rtsp by ffmpeg", "", both(""), oddStarter(t, testmedia.HangsUpOnUs.Name)},
		{"rtsp stale nonces", "", both(""), oddStarter(t, "a nonce that goes stale")},
		{"http snapshots", "fps: 5", jpegs, snapshotStarter(t)},
		{"http bare mjpeg", "", jpegs, webStarter(t, &testmedia.WebCamera{Dialect: bareDialect()})},
		{"hls short", "", both(""), webStarter(t, &testmedia.WebCamera{Listed: 2})},
	}
	kind := kinds[n%len(kinds)]
	c := &soakCamera{name: fmt.Sprintf("cam%02d", n), kind: kind.kind, footage: kind.footage, faults: map[string]int{}}
	c.keys = fmt.Sprintf("source: %q", kind.start(c))
	if c.link != nil {
		c.keys += ", " + soakLogin + ", " + kind.keys
	}
	return c
}

func rtspStarter(t *testing.T, certificate *testmedia.Certificate) soakStarter {
	return func(c *soakCamera) string {
		camera := &testmedia.Camera{
			Footage: c.footage[0], Username: soakUsername, Password: soakPassword, TLS: certificate, Clock: time.Now(),
		}
		camera.Start(t)
		c.device, c.link = camera, camera.Link
		return camera.URL
	}
}

func oddStarter(t *testing.T, names ...string) soakStarter {
	quirks := slices.Concat(testmedia.PacketQuirks, testmedia.SessionQuirks, testmedia.FieldQuirks)
	quirks = append(quirks, testmedia.HangsUpOnUs)
	quirks = slices.DeleteFunc(quirks, func(quirk testmedia.Quirk) bool { return !slices.Contains(names, quirk.Name) })
	if len(quirks) != len(names) {
		t.Fatalf("only %d of the quirks %q exist", len(quirks), names)
	}
	return func(c *soakCamera) string {
		camera := &testmedia.OddCamera{Footage: c.footage[0], Quirks: quirks, Username: soakUsername, Password: soakPassword}
		camera.Start(t)
		c.device, c.link = camera, camera.Link
		return camera.URL
	}
}

func webStarter(t *testing.T, camera *testmedia.WebCamera) soakStarter {
	return func(c *soakCamera) string {
		camera.Footage, camera.Username, camera.Password = c.footage[0], soakUsername, soakPassword
		camera.Start(t)
		c.device, c.link = camera, camera.Link
		return camera.URL
	}
}

func snapshotStarter(t *testing.T) soakStarter {
	return func(c *soakCamera) string {
		camera := &testmedia.WebCamera{}
		webStarter(t, camera)(c)
		return camera.SnapshotURL
	}
}

func bareDialect() *testmedia.Dialect {
	dialect := testmedia.NewDialect()
	dialect.Bare, dialect.Chunked, dialect.ContentType = true, false, ""
	return dialect
}

func broadcastStarter(t *testing.T) soakStarter {
	return func(c *soakCamera) string {
		broadcast := (&testmedia.Broadcast{Footage: c.footage[0]}).Start(t)
		c.device = broadcast
		return broadcast.URL
	}
}
