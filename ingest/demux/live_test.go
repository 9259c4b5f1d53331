package demux_test

import (
	"context"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestADecoderThatFallsBehindSkipsToAKeyframe(t *testing.T) {
	camera, late := (&testmedia.Camera{}).Start(t), int64(0)
	source, err := ingest.New(Options{Source: camera.URL, OnDrop: func(frames int64, isLate bool) {
		late += frames
		if !isLate {
			t.Error("the drop is put down to damage")
		}
	}})
	Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	type counted struct {
		Seen
		late int64 // before it; the source goes on counting
	}
	frames := make(chan counted)
	go func() {
		defer close(frames)
		_ = source.Run(ctx, func(frame *tensor.Frame, _ float64) { frames <- counted{Look(t, frame), late} })
	}()
	defer func() {
		cancel()
		for range frames { //nolint:revive // until the source has ended
		}
	}()
	camera.Viewer()
	sent := 0
	send := func(count int) {
		camera.Send(sent, sent+count-1)
		sent += count
	}
	// The decoder is held up during a burst. If the network was slower still, nothing was dropped, and another follows.
	last := counted{Seen: Seen{Frame: tensor.Frame{Index: -1}}}
	for delivered, burstEnd := int64(0), int64(-1); last.late == 0 || last.Index < burstEnd; {
		if last.Index >= burstEnd {
			if sent > 40*demux.MaxBacklogPackets {
				t.Fatalf("none of %d frames was dropped", sent)
			}
			send(2 * demux.MaxBacklogPackets)
			burstEnd = int64(sent - 1)
		}
		select {
		case frame, open := <-frames:
			if !open {
				t.Fatal("the source has ended")
			}
			delivered++
			isAfterGap := frame.late > last.late
			if frame.Number() != int(frame.Index%testmedia.CameraFrames) || isAfterGap && frame.Index%10 != 0 {
				t.Fatalf("frame %d shows %d, and follows frame %d", frame.Index, frame.Number(), last.Index)
			}
			if frame.Index+1 != delivered+frame.late {
				t.Fatalf("%d frames came and %d were dropped, of %d", delivered, frame.late, frame.Index+1)
			}
			last = frame
		case <-time.After(20 * time.Millisecond): // it may be waiting for a keyframe
			send(10)
		}
	}
}

func TestABroadcastChangesItsCodec(t *testing.T) {
	broadcast, n := (&testmedia.Broadcast{Footage: testmedia.Footage{}.Film(t)}).Start(t), 0
	v := View(t, Options{Source: broadcast.URL})
	sendSecond := func() {
		for range 10 {
			broadcast.SendLosing(n, NoLoss)
			n++
		}
	}
	v.Join(sendSecond)
	for _, footage := range []testmedia.Footage{{Codec: "hevc", Size: "96x96"}, {Size: "160x120"}} {
		broadcast.Show(footage.Film(t))
		clean := CleanFrames(t, broadcast.Footage)
		for isNew := false; !isNew; {
			_, isNew = clean[v.Join(sendSecond).Sum]
			if n > 100*testmedia.CameraFrames {
				t.Fatalf("no frame of %+v came", footage)
			}
		}
	}
}
