package pipeline

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestABatchThatWaitsForNATSKeepsOnlyItsFilesRows(t *testing.T) {
	const maxHoldUp = 100 * time.Millisecond
	const fileFrames = 4
	camera, r := (&testmedia.Camera{}).Start(t), newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r.messages = make(chan *tensor.Message, 64)
	r.offline.Store(true)
	const text = "streams: {camera: %q, file: {source: %q, pace: false}}\n" +
		"batches: {b: {streams: [camera, file], size: 5, pad: true, wait: 1h}}"
	cfg := load(t, fmt.Sprintf(text, camera.URL, testmedia.Clip(t, "n.mp4", fileFrames, 10)))
	go r.run(ctx, cfg, chain.Options{Sink: r, MaxHoldUp: maxHoldUp})
	camera.Viewer()
	testnats.Eventually(t, "the file is in the batch", func() bool { return r.jobs.Load() == fileFrames })
	for n := range 6 { // the first fills the file's batch, and the others a second one that waits behind it
		camera.Send(n, n)
		testnats.Eventually(t, "the frame is processed", func() bool { return r.jobs.Load() > int64(fileFrames+n) })
	}
	sent := time.Now()
	testnats.Eventually(t, "the camera's frames are stale", func() bool { return time.Since(sent) > 2*maxHoldUp })
	r.offline.Store(false)
	batch := <-r.messages
	stop()
	err := <-r.ended
	if err != nil || len(r.messages) > 0 || batch.Seq != 0 ||
		len(batch.Samples) != 5 || !batch.Samples[fileFrames].Padding {
		t.Fatalf("%+v and %d more batches came, and then %v", batch.Metadata, len(r.messages), err)
	}
	image := batch.Tensors["image"].Data
	for i, sample := range batch.Samples[:fileFrames] {
		shown := testmedia.Number(float64(image[i*len(image)/5]))
		if sample.Stream != "file" || sample.Index != int64(i) || shown != i {
			t.Errorf("row %d shows frame %d, and is %+v", i, shown, sample)
		}
	}
	want := map[string]string{"file": "4 map[]", "camera": "0 map[nats:6]"}
	for range want {
		if end := r.event("ended"); fmt.Sprint(end.Published, end.Dropped) != want[end.Stream] {
			t.Errorf("%s counted %+v", end.Stream, end.Counts)
		}
	}
}

func TestACamerasResultIsPublishedHoweverLongItWasHeldUp(t *testing.T) {
	const maxHoldUp = 50 * time.Millisecond
	camera, r, d := (&testmedia.Camera{}).Start(t), newRig(t), make(detector)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	cfg := load(t, fmt.Sprintf("streams: {s: {source: %q, pipeline: {detect: m}}}", camera.URL))
	go r.run(ctx, cfg, chain.Options{Sink: r, Models: d.opener(), MaxHoldUp: maxHoldUp})
	camera.Viewer()
	for n := range 2 { // the second waits behind the first, which the sink does not take yet
		camera.Send(n, n)
		close((<-d).answer)
	}
	answered := time.Now()
	testnats.Eventually(t, "both are old", func() bool { return time.Since(answered) > 4*maxHoldUp })
	<-r.messages
	stop()
	select {
	case <-r.messages:
		<-r.ended
	case <-r.ended:
		t.Errorf("the second result was dropped: %v", r.event("ended").Dropped)
	}
}
