// Package decode turns packets into frames, and tells which of them can be trusted. It is not for other programs.
package decode

import (
	"cmp"
	"errors"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/ingest/failure"
)

const maxThreads = 4 // each one holds frames of its own

// ErrConcealed is the fault of a frame that the decoder has patched up.
var ErrConcealed = errors.New("a frame is incomplete")

// Decoder decodes one track, with NVDEC where it may and can, and otherwise in software.
type Decoder struct {
	Track   *av.Track
	Log     av.LogCapture
	NVDEC   *NVDEC
	Threads int
	// MayAddThreads lets a gate raise Threads.
	MayAddThreads bool

	// OnFrame takes a frame over. An error of its own, or of OnFault, ends the call that led to it.
	OnFrame func(av.Frame, av.Tag) error
	// OnFault hears of a packet that does not decode, and OnSigns of what each call has passed over.
	OnFault func(cause error) error
	OnSigns func(av.Signs)

	Serial int64 // of the last packet that was sent

	// These add up until the caller resets them.
	Took   time.Duration
	Frames int

	codec *av.Decoder
	load  cpuLoad
}

// Open starts with a new decoder. If that fails, the old one stays.
func (d *Decoder) Open() error {
	codec, err := d.open()
	if err == nil {
		d.Close()
		d.codec = codec
	}
	return err
}

func (d *Decoder) open() (codec *av.Decoder, err error) {
	if d.NVDEC != nil && !d.NVDEC.givenUp {
		codec, err = d.NVDEC.open(d.Track, d.Log)
		if err == nil || failure.Reason(err) == failure.BadOption {
			return codec, err
		}
		if err := d.NVDEC.giveUp(err); err != nil {
			return nil, err
		}
	}
	logged, err := d.Log.During(func() (err error) {
		codec, err = av.NewDecoder(d.Track, min(max(d.Threads, 1), maxThreads))
		return err
	})
	if logged.BadOption != "" || logged.TooLarge != nil {
		err = logged.Explain(err)
	}
	return codec, err
}

// Close frees the decoder, which can be opened again.
func (d *Decoder) Close() {
	if d.codec != nil && d.codec.OnGPU() {
		d.NVDEC.free(d.codec)
	} else {
		d.codec.Free()
	}
	d.codec = nil
}

// Codec returns FFmpeg's decoder, to be asked about the video, or nil if none is open.
func (d *Decoder) Codec() *av.Decoder { return d.codec }

// Send gives a packet the next serial, decodes it, and hands on the frames that come out.
func (d *Decoder) Send(p *av.Packet) error {
	d.Serial++
	tag := av.Tag{Serial: d.Serial, Arrival: p.Arrival.UnixNano(), Uptime: clock.Uptime(p.Arrival)}
	tag.Corrupt, tag.Orientation = p.Is(av.Corrupt), p.Orientation
	if p.HasCameraTime() {
		tag.CameraTime = p.CameraTime.UnixNano()
	}
	p.Attach(tag)
	if d.NVDEC != nil {
		d.NVDEC.refusals.seePacket(p.Is(av.Key))
	}
	return d.SendUntagged(p)
}

// SendUntagged is Send for a packet that has no picture, or nil to drain.
func (d *Decoder) SendUntagged(p *av.Packet) error {
	logged, err := d.call(func() error { return d.codec.Send(p) })
	if refusal := d.codec.Refusal(logged); refusal != nil && p != nil {
		// NVDEC learns the size and the depth only from a packet, which software must then start with.
		if err := cmp.Or(d.SendUntagged(nil), d.NVDEC.giveUp(refusal)); err != nil {
			return err
		}
		if err := d.Open(); err != nil {
			return err
		}
		return d.SendUntagged(p)
	}
	if err != nil && !errors.Is(err, av.ErrEnd) || logged.TooLarge != nil {
		if err := d.fault(err, logged); err != nil {
			return err
		}
	}
	return d.receive()
}

// SendHeaders is Send for all of a packet but its picture.
func (d *Decoder) SendHeaders(p *av.Packet) error {
	d.Serial++
	logged, err := d.call(func() error { return d.codec.SendHeaders(p) })
	if isRefusal(err) || d.isOfGPU(err) { // for any other fault, a frame that needs the headers will fail
		if err := d.fault(err, logged); err != nil {
			return err
		}
	}
	return d.receive()
}

// Drain takes out the frames that the decoder holds back, and has it forget all but the parameter sets.
func (d *Decoder) Drain() error {
	err := d.SendUntagged(nil)
	d.codec.Reset()
	return err
}

func (d *Decoder) receive() error {
	// Each thread may report a bad packet of its own before the next good frame.
	for faults := 0; faults <= maxThreads; {
		var frame av.Frame
		logged, err := d.call(func() (err error) {
			frame, err = d.codec.Receive()
			return err
		})
		if errors.Is(err, ErrRefused) && frame.Frame != nil { // the fault must be known before the frame is judged
			if err = d.fault(err, logged); err != nil {
				frame.Free()
				return err
			}
		}
		if err == nil && d.codec.OnGPU() && frame.IsHollow() {
			err = ErrWithheld
		}
		switch {
		case err == nil:
			d.Frames++
			if d.NVDEC != nil {
				d.NVDEC.refusals.hasDecoded = true
			}
			tag := d.tagOf(frame)
			d.Track.ApplyGeometry(frame, tag)
			err = d.OnFrame(frame, tag)
		case errors.Is(err, av.ErrAgain), errors.Is(err, av.ErrEnd):
			return nil
		default:
			if frame.Frame != nil {
				frame.Free()
			}
			if !isRefusal(err) { // each of those uses a picture up
				faults++
			}
			err = d.fault(err, logged)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) tagOf(frame av.Frame) av.Tag {
	if tag, has := frame.Tag(); has {
		return tag
	}
	now := time.Now()
	return av.Tag{Serial: d.Serial, Arrival: now.UnixNano(), Uptime: clock.Uptime(now)}
}

func (d *Decoder) call(run func() error) (av.Logged, error) {
	start := time.Now()
	logged, err := d.Log.During(func() error {
		if d.watchesLoad() {
			return d.load.measure(run)
		}
		return run()
	})
	d.Took += time.Since(start)
	signs := d.codec.TakeSigns()
	d.OnSigns(signs)
	if d.codec.OnGPU() {
		err = d.nvdecError(err, logged, signs)
	}
	return logged, err
}

// fault hands on a fault of the video. It returns one of the GPU, which is no reason to lose a frame.
func (d *Decoder) fault(err error, logged av.Logged) error {
	if err := d.gpuFailure(err, logged); err != nil {
		return err
	}
	if d.Track.IsGrid() && d.Track.Pictures == nil { // there is no other picture to go on to
		return cmp.Or(logged.TooLarge, err)
	}
	return d.OnFault(cmp.Or(logged.TooLarge, err))
}
