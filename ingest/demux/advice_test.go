package demux_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestASourceThatCannotBeReadSaysWhatToDo(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("<!DOCTYPE html><html><body><form>Password: <input></form></body></html>"))
	}))
	defer page.Close()
	socketPath := filepath.Join(t.TempDir(), "socket")
	Must(t, syscall.Mknod(socketPath, syscall.S_IFSOCK|0o600, 0))

	const key = "00112233445566778899aabbccddeeff"
	encrypted := numbered(t, "e.mp4", " -encryption_scheme cenc-aes-ctr -encryption_key "+key+" -encryption_kid "+key)
	unfinished := numbered(t, "u.mp4", "")
	testmedia.CutShort(t, unfinished, 20)
	tone := testmedia.FFmpeg(t, "tone.wav", "-f lavfi -i sine=d=0.1")
	unknown := numbered(t, "odd.avi", " -c:v ffv1 -strict unofficial -vtag QQQQ")
	for source, words := range map[string]string{
		"srt://127.0.0.1:9":     "relay it to RTSP with MediaMTX",
		"whep://127.0.0.1:9/a":  "relay it to RTSP with MediaMTX",
		"rist://127.0.0.1:9":    "ristreceiver",
		"onvif://127.0.0.1:9":   "the camera's rtsp:// URL",
		"rstp://127.0.0.1:9":    "check the spelling",
		page.URL + "/watch?v=1": "yt-dlp",
		page.URL + "/login.htm": "a camera's manual",
		encrypted:               "set decryption_key",
		unfinished:              "record to Matroska",
		socketPath:              "write to a named pipe",
		t.TempDir():             "add a pattern",
		"/dev/null":             "name its format",
		tone:                    "only sound",
		unknown:                 "convert the file",
	} {
		_, err := ingest.Probe(t.Context(), Options{Source: source}, time.Hour)
		if !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%s: got %v, want %q", source, err, words)
		}
	}
	WantNumbers(t, ReadAll(t, Options{Source: encrypted, FFmpeg: map[string]string{"decryption_key": key}}), Span(0, 29))
}
