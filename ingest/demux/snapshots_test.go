package demux_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// serveAtOnce writes each answer in one piece. Its picture is a large one, and is new after so many requests.
func serveAtOnce(t *testing.T, picture []byte, header string, requestsPerPicture int64) string {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		comment := bytes.Repeat([]byte{byte('a' + (requests.Add(1)-1)/requestsPerPicture%26)}, 0xc000)
		body := "\xff\xd8\xff\xfe\xc0\x02" + string(comment) + string(picture[2:])
		framed := "Content-Length: " + strconv.Itoa(len(body)) + "\r\n\r\n" + body
		if strings.Contains(header, "chunked") {
			framed = "\r\n" + strconv.FormatInt(int64(len(body)), 16) + "\r\n" + body + "\r\n0\r\n\r\n"
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = conn.Write([]byte("HTTP/1.1 200 OK\r\n" + header + "\r\n" + framed))
			_ = conn.Close()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnExportTellsACameraFromAPicture(t *testing.T) {
	t.Parallel()
	picture, err := os.ReadFile(testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i testsrc=s=64x48 -frames:v 1"))
	Must(t, err)
	const never, modified = 1000, "Last-Modified: Sun, 09 Sep 2001 01:46:40 GMT"
	for _, c := range []struct {
		name, path, header string
		rate               float64
		requestsPerPicture int64
	}{
		{"a plain camera", "/s.jpg", "Cache-Control: no-cache", 20, 1},
		{"a camera of no length", "/video", "Transfer-Encoding: chunked\r\n" + modified, 20, 100},
		{"a camera with a tag", "/snapshot", `ETag: W/"1"`, 0, 1},
		{"a camera with a date", "/s.jpg", modified, 20, 1},
		{"a camera that is slow to refresh", "/s.jpg", "Server: camera", 0, 2},
		{"a private picture", "/p.jpg", "Cache-Control: no-store", 0, never},
		{"a private file", "/p.jpg", "Cache-Control: no-store\r\n" + modified, 20, never},
		{"a picture with no extension", "/photo", "Server: gallery", 0, never},
		{"a file of no length", "/p.jpg", "Transfer-Encoding: chunked\r\n" + modified, 0, never},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			source := serveAtOnce(t, picture, c.header, c.requestsPerPicture) + c.path
			frames, err := Read(t, Options{Source: source, Rate: c.rate, Lossless: true}, 3)
			Must(t, err)
			if want := map[bool]int{true: 1, false: 3}[c.requestsPerPicture == never]; len(frames) != want {
				t.Errorf("got %d frames, want %d", len(frames), want)
			}
		})
	}
}

func TestNumberedPicturesOnTheWebAreAFile(t *testing.T) {
	t.Parallel()
	pattern := testmedia.FFmpeg(t, "f%03d.jpg", "-f lavfi -i testsrc=s=64x48 -frames:v 5")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(pattern))))
	defer server.Close()
	if frames := ReadAll(t, Options{Source: server.URL + "/f%03d.jpg"}); len(frames) != 5 {
		t.Errorf("got %d frames", len(frames))
	}
}
