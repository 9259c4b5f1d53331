package test

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestAFileThatMovesRepeatsWhatAFrozenReaderLacks(t *testing.T) {
	t.Parallel()
	url := jetStreamServer(t)
	w := startWitness(t, url)
	film := testmedia.FFmpeg(t, "film.mp4", "-f lavfi -i testsrc2=s=32x32:r=25:d=60"+testmedia.H264)
	config := configFile(t, sharedConfig(url, fmt.Sprintf("{s: {source: %q, pace: false}}", film)))

	// The reader freezes further on than a file can be when its first report comes.
	const frozenAt, room = 1100, 8
	var isFrozen atomic.Bool
	_, err := w.conn.Subscribe("streamd.frames.s", func(m *nats.Msg) {
		seq, _ := strconv.Atoi(m.Header.Get("Streamd-Seq"))
		if seq == frozenAt {
			isFrozen.Store(true)
		}
		if !isFrozen.Load() {
			report := fmt.Appendf(nil, `{"reader": "r", "next": %d, "room": %d}`, seq+1, room)
			_ = w.conn.Publish(m.Header.Get("Streamd-Flow"), report)
		}
	})
	must(t, err)
	_, err = w.conn.SubscribeSync("_INBOX.readers.streamd.frames.s")
	must(t, err)
	must(t, w.conn.Flush())

	a := startNode(t, config, "a", "x")
	testnats.Eventually(t, "the file waits", func() bool { return slices.Contains(w.frames("s"), frozenAt+room-1) })
	a.terminate()
	startNode(t, config, "b", "x")
	w.awaitRun("s", 2)

	w.mutex.Lock()
	defer w.mutex.Unlock()
	if first := w.indexes["s"][w.runs["s"][1]]; first > frozenAt || first == 0 {
		t.Errorf("the reader lacks frame %d, and the file carries on at %d", frozenAt, first)
	}
}
