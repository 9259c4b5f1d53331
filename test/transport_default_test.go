package test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

// counter is a source whose frame n is n modulo 256 all over.
const counter = `source: "lavfi:nullsrc=s=32x32:r=100,format=gray,geq=lum='mod(N,256)'"`

func boxForEach(rows int) outputs {
	boxes, scores := make([]float32, 4*rows), make([]float32, rows)
	for row := range rows {
		boxes[4*row+2], boxes[4*row+3], scores[row] = 16, 16, 1
	}
	return outputs{"boxes": tensor.Of(boxes, rows, 1, 4), "scores": tensor.Of(scores, rows, 1)}
}

// serveWhole answers on a subject, and checks each tensor. It then writes there, as is safe with an inline body.
func serveWhole(t *testing.T, url, subject string) {
	serve(t, url, subject, func(request *client.Message) (outputs, error) {
		if !isWhole(request) {
			t.Errorf("frame %d has other values", request.Samples[0].Index)
		}
		clear(request.Image().Data)
		return boxForEach(len(request.Samples)), nil
	})
}

// awaitRequests returns once so many requests in a row have gone to workers that ask, with a body of a kind.
func awaitRequests(t *testing.T, url, kind string) {
	t.Helper()
	next := listen(t, url, "_INBOX.*")
	for count, tries := 0, 0; count < 40; tries++ {
		count++
		if got := next().Header.Get(wire.HeaderBody); got != kind {
			count = 0
		}
		if tries == 1000 {
			t.Fatalf("the requests do not travel by %q", kind)
		}
	}
}

func TestByDefaultADetectorThatCanMapGetsSharedMemory(t *testing.T) {
	const detect = "resize: {width: 32, height: 32}, detect: m, nms: boxes"
	const frames = "streams: {s: {" + counter + ", pipeline: [" + detect + "]}}"
	const batches = "streams: {s: {" + counter + "}}\nbatches: {b: {streams: [s], pipeline: [" + detect + "]}}"
	const crops = "streams: {s: {" + counter + ", pipeline: [" + detect +
		", each_box: {as: c, pipeline: [resize: {width: 8, height: 8}, detect: m]}]}}"
	for name, c := range map[string]struct{ folder, config, kind string }{
		"frames":              {".", frames, wire.Shared},
		"batches":             {".", batches, wire.Shared},
		"crops":               {".", crops, wire.Shared},
		"inline is asked for": {".", "defaults: {transport: inline}\n" + frames, ""},
		"no such folder":      {"missing", frames, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, "run", configFilef(t, freePorts+"shm: {folder: %s}\n%s", c.folder, c.config))
			serveWhole(t, p.natsURL(), "m")
			awaitRequests(t, p.natsURL(), c.kind)
			code, report := request(t, http.DefaultClient, p.httpURL()+"/api/v1/streams/s")
			if code != http.StatusOK || bytes.Contains(report, []byte("shm.folder")) {
				t.Errorf("shared memory is a problem: %s", report)
			}
		})
	}
}

func TestByDefaultOtherDetectorsOnTheSubjectGetInlineBodies(t *testing.T) {
	t.Parallel()
	const config = "shm: {folder: %q}\nstreams: {s: {" + counter + ", pipeline: [detect: m, nms: boxes]}}"
	folder := t.TempDir()
	dead := filepath.Join(folder, "streamd-dead.ring")
	must(t, os.WriteFile(dead, []byte("streamd ring 1\n"), 0o600))
	url := start(t, "run", configFilef(t, freePorts+config, folder)).natsURL()
	conn := testnats.Connect(t, url)
	reply, _ := tensor.Encode(nil, boxForEach(1))
	answerInline := func(count *atomic.Int32, request *nats.Msg) {
		if request.Header.Get(wire.HeaderBody) != "" || !bytes.Contains(request.Data, []byte("__metadata__")) {
			t.Errorf("a request on %s is %.100q", request.Subject, request.Data)
		}
		count.Add(1)
		_ = request.Respond(reply)
	}

	var plain, asking, shared atomic.Int32
	_, err := conn.QueueSubscribe("m", "streamd", func(request *nats.Msg) { answerInline(&plain, request) })
	must(t, err)
	ready := wire.Ready{Worker: conn.NewInbox(), Room: 1}
	_, err = conn.Subscribe(ready.Worker, func(request *nats.Msg) { answerInline(&asking, request) })
	must(t, err)
	_, err = conn.Subscribe(wire.CallSubject("m"), func(call *nats.Msg) { _ = conn.PublishMsg(ready.Msg(call.Reply)) })
	must(t, err)
	_, err = conn.Subscribe("_INBOX.*", func(request *nats.Msg) {
		if request.Header.Get(wire.HeaderBody) == wire.Shared {
			shared.Add(1)
		}
	})
	must(t, err)
	testnats.Eventually(t, "both kinds get requests", func() bool { return plain.Load() > 0 && asking.Load() > 0 })

	// While this one hangs, the others get requests from the same ring.
	resume := make(chan struct{})
	defer close(resume)
	serve(t, url, "m", func(*client.Message) (outputs, error) {
		if shared.Load() >= 3 {
			<-resume
		}
		return boxForEach(1), nil
	})
	testnats.Eventually(t, "serve gets shared memory", func() bool { return shared.Load() >= 3 })
	plain.Store(0)
	asking.Store(0)
	testnats.Eventually(t, "the others get more", func() bool { return plain.Load() > 0 && asking.Load() > 0 })
	if _, err := os.Stat(dead); err == nil {
		t.Error("a dead daemon's ring is still there")
	}
}

func TestTheLogAndTapSayWhatSharedMemoryWouldSave(t *testing.T) {
	t.Parallel()
	const advice = "tensors of 0.3 MB are copied through NATS.*transport: shm"
	const config = "streams: {s: {%s, fps: 5, pipeline: [resize: {width: 320, height: 320}]}}"
	p := start(t, "run", configFilef(t, freePorts+config, counter))
	if kind := listen(t, p.natsURL(), "streamd.frames.s")().Header.Get(wire.HeaderBody); kind != "" {
		t.Errorf("a plain subscriber gets a body by %s", kind)
	}
	p.await(advice)
	start(t, "tap", "--url", p.natsURL(), "s").await(advice)
}

func TestTheLogSaysThatAPlainDetectorGetsCopies(t *testing.T) {
	t.Parallel()
	const config = "streams: {s: {%s, pipeline: [resize: {width: 320, height: 320}, detect: m, nms: boxes]}}"
	p := start(t, "run", configFilef(t, freePorts+"shm: {folder: .}\n"+config, counter))
	reply, _ := tensor.Encode(nil, boxForEach(1))
	answer := func(request *nats.Msg) { _ = request.Respond(reply) }
	_, err := testnats.Connect(t, p.natsURL()).QueueSubscribe("m", "streamd", answer)
	must(t, err)
	p.await("tensors are copied to a model through NATS.*subject=m")
}

func TestByDefaultTooLittleSharedMemoryIsLeftToOthers(t *testing.T) {
	t.Parallel()
	c := startCramped(t, "streams: {s: {transport: auto, pipeline: [yolo, detect: m, nms: boxes]}}")
	serve(t, c.natsURL(), "m", func(*client.Message) (outputs, error) { return boxForEach(1), nil })
	next := listen(t, c.natsURL(), "_INBOX.*")
	for range 3 {
		if kind := next().Header.Get(wire.HeaderBody); kind != "" {
			t.Errorf("a request came by %s", kind)
		}
	}
	c.await("INFO .*tensors go to models inline")
	c.awaitStream("s", func(s status.Stream) bool { return s.Problem == "" })
	c.endsWithNoFailure()
}
