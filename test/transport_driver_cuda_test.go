//go:build cuda

package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// These tests of transport: cuda need the test driver's counts or faults.

const mostBusBytes = 4096 // for a frame

// countBus returns a function that tells the bytes that the daemon which is started next has moved so far.
func countBus(t *testing.T) func() (toDevice, toHost int) {
	path := filepath.Join(t.TempDir(), "counts.json")
	t.Setenv("STREAMD_TEST_DRIVER_COUNTS", path)
	return func() (toDevice, toHost int) {
		text, err := os.ReadFile(path)
		must(t, err)
		counts := fromJSON[map[string]int](t, text)
		if counts["bytes_to_device"] == 0 {
			t.Fatal("not even the tables were counted")
		}
		return counts["bytes_to_device"], counts["bytes_to_host"]
	}
}

func wantQuietBus(t *testing.T, work string, toDevice, toHost, frames int) {
	t.Logf("%s: %d bytes to the device for each frame, and %d to the host", work, toDevice/frames, toHost/frames)
	if toDevice/frames >= mostBusBytes || toHost != 0 {
		t.Errorf("%s moves too much", work)
	}
}

func TestCUDABusCarriesNoPixelOfAStreamOrABatch(t *testing.T) {
	short := withNVDEC(t) + "/pattern-h264.mp4"
	long := testmedia.FFmpeg(t, "long.mp4", "-stream_loop 2 -i "+short+" -c copy")
	const wide = "[resize: {width: 640, height: 8}, to_dtype: float32, layout: nchw]" // with as many taps as yolo
	for work, keys := range map[string]string{
		"a stream":           "streams: {s: {source: %q, pipeline: " + wide + "}}",
		"a batch":            "streams: {s: %q}\nbatches: {b: {streams: s, size: 2, pad: true, pipeline: " + wide + "}}",
		"the general kernel": "streams: {s: {source: %q, pipeline: [resize: {short_side: 40, antialias: true}]}}",
	} {
		moved := func(clip string) (toDevice, toHost int) {
			bus, url := countBus(t), stockServer(t)
			next := listen(t, url, "streamd.*.*") // and it fetches nothing
			const top = "nats: {url: %q}\nhttp: off\ndevice: cuda\nshm: {folder: %s, slots: 64}\n"
			const defaults = "defaults: {pace: false, decoder: nvdec, transport: cuda}\n"
			p := startDaemon(t, top+defaults+keys, url, t.TempDir(), clip)
			next()
			p.await("stream ended")
			return bus()
		}
		toDevice, _ := moved(short) // which has the tables that are sent once
		moreToDevice, toHost := moved(long)
		wantQuietBus(t, work, moreToDevice-toDevice, toHost, 40)
	}
}

func TestCUDABusCarriesNoPixelOfAShuffledClipUntilItIsFetched(t *testing.T) {
	const keys = "clip: {frames: 16}, per_video: 4, batch_size: 1, shuffle: true, decoder: nvdec, transport: cuda, " +
		"pipeline: [random_resized_crop: {width: 224, height: 224}, to_dtype: float32, layout: nchw]"
	dataset, bus := datasetOf(t, withNVDEC(t)+"/pattern-h264.mp4", keys), countBus(t)
	p := startDaemon(t, freePorts+"device: cuda\nshm: %s\n%s", t.TempDir(), dataset)
	conn := testnats.Connect(t, p.await(servingDatasets))
	requestBatch(t, conn, 0)
	reply := requestBatch(t, conn, 1)
	toDevice, toHost := bus()
	wantQuietBus(t, "a dataset", toDevice, toHost, 2*16)

	ref := fromJSON[wire.Reference](t, reply.Data)
	fetch := func(offset, wantDownloaded int) []byte {
		request := fmt.Appendf(nil, `{"offset": %d, "length": 9}`, offset)
		piece, err := conn.RequestWithContext(t.Context(), ref.Fetch, request)
		must(t, err)
		must(t, wire.Refusal(piece))
		if _, toHost := bus(); toHost != wantDownloaded {
			t.Errorf("%d bytes were downloaded by the piece at %d, and not %d", toHost, offset, wantDownloaded)
		}
		return piece.Data
	}
	const whole = 16 * 3 * 224 * 224 * 4
	alone := fetch(ref.Length/2, 9)
	fetch(0, 9+whole)
	if again := fetch(ref.Length/2, 9+whole); !bytes.Equal(again, alone) {
		t.Errorf("a piece is %v by itself, and %v in the body", alone, again)
	}
}

func TestCUDATransportGoesByFetchIfTheDriverSharesNothing(t *testing.T) {
	config := fmt.Sprintf("streams: {s: {source: %q, clip: {frames: 2}, pipeline: [resize: {width: 9, height: 7}]}}",
		testmedia.Clip(t, "n.mp4", 6, 10))
	want, _, _ := rowsBy(t, "inline", config)
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "cuIpcGetMemHandle:1:801")
	got, kinds, log := rowsBy(t, "cuda", config)
	if len(want) != 3 || !maps.EqualFunc(got, want, bytes.Equal) || kinds[wire.Fetched] < 3 {
		t.Errorf("%d rows came by %v", len(got), kinds)
	}
	if !strings.Contains(log, "go by fetch until there is GPU memory") || !strings.Contains(log, "set transport to shm") {
		t.Error(log)
	}
}

func TestCUDAViewersSeeTensorsAndAReloadFreesThemAfterTheirReader(t *testing.T) {
	t.Parallel()
	const stream = "{source: 'lavfi:color=black:s=64x48:r=20', transport: cuda, expect: {max_black: 1s}}"
	top := fmt.Sprintf(freePorts+"device: cuda\nshm: %s\n", t.TempDir())
	config := configFile(t, top+"streams: {s: "+stream+"}")
	p := start(t, "run", config)
	message := listen(t, p.natsURL(), "streamd.frames.s")()
	var ref struct {
		wire.Reference
		wire.DevicePlace
	}
	must(t, json.Unmarshal(message.Data, &ref))
	if ref.Length != ref.HeaderLength+64*48*3 || len(ref.Handle) != 128 || len(ref.GPU) != 40 || ref.DataOffset%256 != 0 {
		t.Fatalf("the reference is %s", message.Data)
	}
	if size := p.snapshot("s/snapshot.jpg").Bounds().Size(); size.X*48 != size.Y*64 {
		t.Errorf("the snapshot is %v", size)
	}
	p.await("expect=max_black")

	file := lockAsReader(t, ref.Path)
	const used = "streamd_device_memory_used_bytes"
	before := p.metric(used)
	replaceFile(t, config, top+"streams: {}")
	testnats.Eventually(t, "the ring's file is gone", func() bool {
		_, err := os.Stat(ref.Path)
		return err != nil
	})
	p.awaitReloads(1)
	if p.metric(used) < before {
		t.Error("the ring was freed while a reader had it open")
	}
	must(t, file.Close())
	p.awaitMetric(used, before-2<<20)
	p.terminate()
}

// lockAsReader does what a reader does before it opens a ring's handle.
func lockAsReader(t *testing.T, path string) *os.File {
	file, err := os.Open(path)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	must(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: 1, Len: 1}))
	return file
}

func TestCUDADaemonStopsWithoutFreeingWhatAReaderHasOpen(t *testing.T) {
	t.Parallel()
	const stream = "streams: {s: {source: 'lavfi:color=s=16x16', transport: cuda}}"
	p := startDaemon(t, freePorts+"device: cuda\nshm: %s\n"+stream, t.TempDir())
	lockAsReader(t, fromJSON[wire.Reference](t, listen(t, p.natsURL(), "streamd.frames.s")().Data).Path)
	p.terminate()
	if !p.printed("a reader still holds tensors") || p.printed("stuck") {
		t.Error(p.text())
	}
}
