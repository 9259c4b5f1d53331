package ingest

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/internal/testmedia"
	"github.com/streamd-io/streamd/tensor"
)

const awkwardPassword = "p@ss:/#?%23 +^"

// viewing is a source that runs beside the test.
type viewing struct {
	frames  chan seen
	ended   chan error
	damaged atomic.Int64
}

func view(t *testing.T, options Options) *viewing {
	v := &viewing{frames: make(chan seen, 2*testmedia.CameraFrames), ended: make(chan error, 1)}
	options.OnDamage = func(frames int64) { v.damaged.Add(frames) }
	source, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(v.frames)
		v.ended <- source.Run(t.Context(), func(frame *tensor.Frame, _ float64) { v.frames <- look(t, frame) })
	}()
	t.Cleanup(func() { v.until(-1) })
	return v
}

// until returns the frames up to the one with a number, or up to the end.
func (v *viewing) until(number int) (frames []seen) {
	for frame := range v.frames {
		if frames = append(frames, frame); frame.number() == number {
			break
		}
	}
	return frames
}

func TestRTSPDeliversEachFrameBeforeTheNextIsSent(t *testing.T) {
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		for _, transport := range []string{"tcp", "udp"} {
			t.Run(codec+"/"+transport, func(t *testing.T) {
				camera := (&testmedia.Camera{Codec: codec}).Start(t)
				v := view(t, Options{Source: camera.URL, RTSPTransport: transport, Threads: 4})
				camera.Viewer()
				for n := 10; n < 25; n++ {
					camera.Send(n, n)
					frames := v.until(n)
					wantNumbers(t, frames, []int{n})
					if frames[0].PTS != time.Duration(n)*100*time.Millisecond {
						t.Fatalf("frame %d is at %s", n, frames[0].PTS)
					}
				}
			})
		}
	}
}

func TestRTSPDeliversOnlyCleanPictures(t *testing.T) {
	for _, codec := range []string{"h264", "hevc"} {
		t.Run(codec, func(t *testing.T) {
			camera := (&testmedia.Camera{Codec: codec}).Start(t)
			v := view(t, Options{Source: camera.URL})
			camera.Viewer()
			camera.Send(4, 25, 13) // joined between keyframes, and a frame is lost
			wantNumbers(t, v.until(25), span(10, 12), span(20, 25))
			if got := v.damaged.Load(); got < 12 || got > 13 { // nothing tells how many frames a gap held
				t.Errorf("%d frames were counted as damaged, of 13", got)
			}
		})
	}
}

func TestRTSPSignsInAndFindsATransport(t *testing.T) {
	camera := (&testmedia.Camera{Username: "viewer", Password: awkwardPassword, RefuseTCP: true}).Start(t)
	good := Options{Source: camera.URL, Username: "viewer", Password: awkwardPassword}
	v := view(t, good)
	camera.Viewer()
	camera.Send(0, 2)
	wantNumbers(t, v.until(2), span(0, 2))

	wrongPassword, wrongPath, wrongTransport := good, good, good
	wrongPassword.Password, wrongPath.Source, wrongTransport.RTSPTransport = "guess", camera.URL+"2", "tcp"
	for want, options := range map[string]Options{"password": wrongPassword, "path": wrongPath, "rtsp_transport": wrongTransport} {
		if err := <-view(t, options).ended; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a word about the %s", err, want)
		}
	}
}

func TestASilentSourceIsGivenUp(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	v := view(t, Options{Source: camera.URL, StallTimeout: time.Second})
	camera.Viewer()
	camera.Send(0, 0)
	wantNumbers(t, v.until(-1), []int{0})
	if err := <-v.ended; !errors.Is(err, ErrStalled) {
		t.Errorf("got %v", err)
	}

	mute, err := net.Listen("tcp", "127.0.0.1:0") // takes connections and says nothing
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	for _, scheme := range []string{"rtsp", "http", "tcp"} {
		url := scheme + "://" + mute.Addr().String() + "/"
		if err := <-view(t, Options{Source: url, StallTimeout: 50 * time.Millisecond}).ended; !errors.Is(err, ErrStalled) {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestAFileOverHTTPIsAFile(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 12, 10)
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "viewer" || password != awkwardPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="clips"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.ServeFile(w, r, clip)
	})
	plain, secure := httptest.NewServer(serve), httptest.NewTLSServer(serve)
	defer plain.Close()
	defer secure.Close()
	options := Options{Source: plain.URL + "/watch?v=1", Username: "viewer", Password: awkwardPassword}
	wantNumbers(t, readAll(t, options), span(0, 11))
	if _, err := read(t, Options{Source: options.Source}, 1); !errors.Is(err, ErrUnauthorized) {
		t.Errorf("with no password: %v", err)
	}
	options.Source = secure.URL + "/n.mp4"
	if frames, err := read(t, options, 1); err == nil || len(frames) > 0 {
		t.Error("a certificate that nobody signed was accepted")
	}
	options.SkipTLSVerify = true
	wantNumbers(t, readAll(t, options), span(0, 11))

	trusted := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", trusted)
	options.SkipTLSVerify = false
	wantNumbers(t, readAll(t, options), span(0, 11))
}

func TestMJPEGOverHTTPIsLiveAndTimedByArrival(t *testing.T) {
	picture, err := os.ReadFile(testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i testsrc=s=64x48 -frames:v 1"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "multipart/x-mixed-replace; boundary=frame")
		for range 8 {
			_, _ = fmt.Fprintf(w, "--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n", len(picture), picture)
			w.(http.Flusher).Flush()
		}
	}))
	defer server.Close()
	source, _ := New(Options{Source: server.URL + "/video.jpg"})
	var count int64
	for range 2 {
		err := source.Run(context.Background(), func(frame *tensor.Frame, _ float64) {
			if frame.Release(); frame.Index != count || int64(frame.PTS) != frame.Arrival.UnixNano() {
				t.Errorf("frame %d has index %d and time %d", count, frame.Index, frame.PTS)
			}
			count++
		})
		if err == nil || !source.Live() {
			t.Errorf("the end of a live stream should be an error, got %v", err)
		}
	}
	if count != 16 {
		t.Errorf("got %d frames of 16", count)
	}
}

func TestFragmentedMP4WithNoLengthIsLive(t *testing.T) {
	clip, err := os.ReadFile(testmedia.FFmpeg(t, "n.mp4", "-f lavfi -i "+testmedia.Numbered(30, 10)+testmedia.H264+" -movflags frag_keyframe+empty_moov"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		_, _ = w.Write(clip)
	}))
	defer server.Close()
	for said, want := range map[*bool]bool{nil: true, new(false): false} {
		source, _ := New(Options{Source: server.URL + "/live.mp4", Live: said})
		_ = source.Run(t.Context(), func(frame *tensor.Frame, _ float64) { frame.Release() })
		if source.Live() != want {
			t.Errorf("live is %t", !want)
		}
	}
}

func TestHLS(t *testing.T) {
	playlist := testmedia.FFmpeg(t, "n.m3u8", "-f lavfi -i "+testmedia.Numbered(30, 10)+testmedia.H264+" -hls_time 1 -hls_playlist_type vod")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(playlist))))
	defer server.Close()
	wantNumbers(t, readAll(t, Options{Source: server.URL + "/n.m3u8"}), span(0, 29))
}

func FuzzAssembler(f *testing.F) {
	f.Add([]byte{0x65, 1, 2}, []byte{0x7c, 0x85, 1}, uint16(1), uint32(0))
	f.Add([]byte{0x26, 1, 2}, []byte{}, uint16(7), uint32(1<<31))
	f.Fuzz(func(t *testing.T, first, second []byte, sequence uint16, timestamp uint32) {
		for _, offered := range []format.Format{&format.H264{PacketizationMode: 1}, &format.H265{}, &format.MJPEG{}} {
			codec, _ := codecOf(offered)
			a := &assembler{codec: codec, offer: func(unit accessUnit) bool {
				if len(unit.data) == 0 {
					t.Error("an empty packet would drain the decoder")
				}
				return true
			}}
			a.add(&rtp.Packet{Payload: first})
			a.add(&rtp.Packet{Header: rtp.Header{SequenceNumber: sequence, Timestamp: timestamp, Marker: true}, Payload: second})
		}
	})
}
