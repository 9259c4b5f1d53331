package pipeline

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/framerate"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/stages/motion"
	"github.com/streamd-io/streamd/tensor"
)

// feeder offers each frame of a source to the outputs that it is due for, and counts it as dropped for the others.
// It belongs to the goroutine that decodes.
type feeder struct {
	*Stream
	source *ingest.Source
	nvdec  *ingest.NVDEC
	// next is the index of the first frame that has not been counted. A file that is opened again carries on there.
	next int64
	// intervals has, for each output, the first 1/fps of time played that has had no frame.
	intervals   []int
	played      time.Duration
	isWanted    bool // a frame is on its way from the decoder
	delivered   int64
	hasCaughtUp bool // with a bookmark

	format     tensor.Format
	epoch      int64
	breaks     int64
	lastFormat tensor.Format // unlike format, it outlasts the connection
	sketch     motion.Sketch
}

func (f *feeder) chooseDecoder() error {
	gpu, onGPU := f.options.Executor.GPU()
	switch decoder := f.settings.Decoder; {
	case decoder == ingest.DecoderNVDEC && !onGPU:
		return errors.New("decoder nvdec needs a GPU, and the stages run on the CPU; set decoder to auto")
	case decoder == ingest.DecoderNVDEC:
		f.nvdec = &ingest.NVDEC{GPU: gpu}
	case decoder == ingest.DecoderAuto && onGPU:
		tell := func(cause error) { f.log.Info("decoding in software, not with NVDEC", "because", cause) }
		f.nvdec = &ingest.NVDEC{GPU: gpu, OnFallback: tell}
	}
	return nil
}

// open makes a source that starts from the beginning.
func (f *feeder) open() (err error) {
	if f.intervals == nil || f.settings.Loop {
		f.intervals = make([]int, len(f.outputs))
	}
	if f.settings.Loop && f.hasCaughtUp { // its time played starts again
		f.resumed = nil
	}
	options := f.settings.Ingest()
	if f.keepsBookmark {
		options.OnKeyframe = f.reading.keyframes.add
	}
	if f.resumed != nil {
		f.resume(&options)
	}
	if f.options.Export {
		options.Pace, options.Lossless = false, true
	}
	options.Threads, options.NVDEC, options.Log = f.threads, f.nvdec, f.log
	options.OnDecode, options.OnClient, options.Pulse = f.vitals.decoded, f.noteClient, &f.pulse
	options.Wanted, options.OnSkip, options.OnDrop = f.wants, f.skip, f.lose
	if f.canSleep() {
		options.Sleep = sleeper{f}
	}
	f.source, err = ingest.New(options)
	return err
}

func (f *feeder) isLive() bool { return f.source != nil && f.source.Live() }

// feed runs the source once.
func (f *feeder) feed(ctx context.Context) error {
	f.format = tensor.Format{}
	if f.isLive() || f.settings.Loop { // another file carries on where it was
		f.breaks++
	}
	err := f.source.Run(ctx, f.deliver)
	if f.isWanted && f.isLive() {
		f.dropForAll(meter.Failed, 1)
	}
	f.isWanted = false
	f.isAsleep.Store(false)
	f.noteReading()
	return f.blameDevice(err)
}

func (f *feeder) blameDevice(cause error) error {
	if f.nvdec == nil {
		return cause
	}
	return plan.BlameDevice(f.options.Executor, cause)
}

// isRepeat reports whether a frame was counted before its file was opened again.
func (f *feeder) isRepeat(index int64) bool { return index < f.next && !f.isLive() && !f.settings.Loop }

func (f *feeder) dropForAll(reason meter.Reason, frames int64) {
	f.received.Add(frames)
	for _, o := range f.outputs {
		o.Meter.Drop(reason, frames)
	}
}

// moveOn notes a frame that is being counted. A loss shows as a gap before its index, and a new lap as a step back.
func (f *feeder) moveOn(index int64) {
	if index != f.next {
		f.breaks++
	}
	f.next = index + 1
}

func (f *feeder) skip(index int64, betweenKeyframes bool) {
	if f.isRepeat(index) {
		return
	}
	f.moveOn(index)
	switch {
	case f.isCatchingUp():
	case betweenKeyframes:
		f.dropForAll(meter.Keyframes, 1)
	default:
		f.dropForAll(meter.FPS, 1)
		f.vitals.resume()
	}
}

func (f *feeder) lose(frames int64, late bool) {
	reason := meter.Damaged
	if late {
		reason = meter.Decoder
	}
	if f.formats.hasPassed(f.connection.Load()) {
		f.dropForAll(reason, frames)
		return
	}
	f.received.Add(frames)
	for _, o := range f.outputs {
		o.Meter.DropQuietly(reason, frames) // every camera is joined between keyframes
	}
}

// interval returns which 1/fps of an output the frame is in, and whether it is the first there.
func (f *feeder) interval(output int) (interval int, isDue bool) {
	if fps := f.outputs[output].FPS; fps != nil {
		interval = framerate.Interval(f.played, *fps)
		return interval, interval >= f.intervals[output]
	}
	return 0, true
}

// wants leaves a frame that is due to be counted when it is delivered, since it may yet fail.
func (f *feeder) wants(index int64, played time.Duration) bool {
	f.played = played
	f.isWanted = false
	for i := range f.outputs {
		if _, isDue := f.interval(i); isDue && f.needs(i, played) && !f.isRepeat(index) {
			f.isWanted = true
			f.hasCaughtUp = f.hasCaughtUp || !f.isPublished(i, index)
		}
	}
	if !f.isWanted {
		f.skip(index, false)
	}
	return f.isWanted
}

func (f *feeder) deliver(decoded *tensor.Frame, progress float64) {
	f.isWanted = false
	f.moveOn(decoded.Index)
	f.noteReading()
	f.isFile.Store(!f.isLive())
	if !f.isCatchingUp() {
		f.delivered++
		f.received.Add(1)
	}
	if decoded.Format != f.format {
		f.format = decoded.Format
		f.epoch++
	}
	if decoded.Format != f.lastFormat {
		f.lastFormat = decoded.Format
		f.breaks++
	}
	var users atomic.Int32
	users.Store(1)
	release := decoded.Release
	decoded.Release = func() {
		if users.Add(-1) == 0 {
			release()
		}
	}
	defer decoded.Release()
	frame := chain.Frame{
		Frame: decoded, Played: f.played, Progress: progress, Live: f.isLive() && !f.options.Export,
		Connection: f.connection.Load(), Epoch: f.epoch, Breaks: f.breaks, Sketch: f.sketcher(decoded),
	}
	for i, o := range f.outputs {
		interval, isDue := f.interval(i)
		if !isDue {
			f.countNotDue(o)
			continue
		}
		f.intervals[i] = interval + 1
		if !f.isPublished(i, decoded.Index) {
			users.Add(1)
			o.Offer(frame)
			continue
		}
		if f.needs(i, f.played) {
			o.Replay(frame)
		}
		f.countNotDue(o)
	}
}

// countNotDue is also for a frame that a predecessor had published for this output, but not for another.
func (f *feeder) countNotDue(o *chain.Output) {
	if !f.isCatchingUp() {
		o.Meter.Drop(meter.FPS, 1)
	}
}

// sketcher returns the function that draws a frame's sketch for the first output to ask.
func (f *feeder) sketcher(frame *tensor.Frame) func() (*motion.Sketch, error) {
	isDrawn := false
	return func() (*motion.Sketch, error) {
		if isDrawn {
			return &f.sketch, nil
		}
		err := f.sketch.Draw(frame, f.source.Download)
		isDrawn = err == nil
		return &f.sketch, f.blameDevice(err)
	}
}
