package demux_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// cutFootage is H.265, whose decoder says nothing of a frame that lacks its end, in MPEG-TS that states no lengths.
func cutFootage(t *testing.T) (ts []byte, clean map[uint32]int) {
	footage := testmedia.Footage{Codec: "hevc", Size: "640x360"}.Film(t)
	ts, err := os.ReadFile(testmedia.FFmpeg(t, "unsized.ts", "-i "+footage.Path+" -c copy"))
	Must(t, err)
	return ts, CleanFrames(t, footage)
}

func wantOnlyCleanFrames(
	t *testing.T, handler http.HandlerFunc, path string, options map[string]string, clean map[uint32]int,
) (count int) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	for frame := range View(t, Options{Source: server.URL + path, StallTimeout: time.Second, FFmpeg: options}).Frames {
		if _, isClean := clean[frame.Sum]; !isClean {
			t.Errorf("frame %d is damaged and not marked", frame.Index)
		}
		count++
	}
	return count
}

// breakOff ends an answer, at once or when the viewer has given up.
func breakOff(r *http.Request, stalls bool) {
	if stalls {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler) //nolint:forbidigo // net/http drops the connection
}

func TestAPlaylistThatFailsWithinASegmentLeavesNoHalfFrame(t *testing.T) {
	ts, clean := cutFootage(t)
	const segments = 5
	playlist, size := "#EXTM3U\n#EXT-X-TARGETDURATION:1\n", len(ts)/segments/demux.TSPacketBytes*demux.TSPacketBytes
	for n := range segments {
		playlist += fmt.Sprintf("#EXTINF:0.001,\n%d.ts\n", n) // so short that it is loaded again within each
	}
	frames := 0
	for loads := range int32(8) {
		var asked atomic.Int32
		frames += wantOnlyCleanFrames(t, func(w http.ResponseWriter, r *http.Request) {
			var n int
			if _, err := fmt.Sscanf(r.URL.Path, "/%d.ts", &n); err == nil {
				for piece := range slices.Chunk(ts[n*size:][:size], size/3) {
					time.Sleep(3 * time.Millisecond) // longer than the segment is said to last
					_, _ = w.Write(piece)
					w.(http.Flusher).Flush()
				}
			} else if asked.Add(1) > 1+loads {
				breakOff(r, loads%4 == 3)
			} else {
				_, _ = io.WriteString(w, playlist)
			}
		}, "/live.m3u8", map[string]string{"live_start_index": "0"}, clean)
	}
	if frames == 0 {
		t.Error("no frame came")
	}
}

func TestATransportStreamThatBreaksOffLeavesNoHalfFrame(t *testing.T) {
	ts, clean := cutFootage(t)
	for cut := range 8 {
		frames := wantOnlyCleanFrames(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(ts[:len(ts)*(45+7*cut)/100])
			w.(http.Flusher).Flush()
			breakOff(r, cut%4 == 3)
		}, "/live.ts", nil, clean)
		if frames < 15 {
			t.Errorf("only %d frames came", frames)
		}
	}
}
