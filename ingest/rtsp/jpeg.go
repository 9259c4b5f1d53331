package rtsp

import (
	"bytes"
	"encoding/binary"
	"image"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/jpeg"
	"github.com/streamd-io/streamd/ingest/nal"
)

// jpegFramer puts pictures together by RFC 2435 and ONVIF's extension of it.
// gortsplib's reader has no restart markers, cached tables or 16-bit tables.
type jpegFramer struct {
	*output
	writer *headerWriter
	sizer  jpeg.Sizer

	state     jpegState
	header    jpegHeader // of the picture's first packet
	isBare    bool       // its packets are pieces of a file, with no header of their own
	extension []byte     // what ONVIF's has brought before the scan
	scan      []byte
	offset    int // that the next packet must have
	picture   []byte

	marked     bool // the last packet had the marker
	marksParts bool
}

type jpegState int

const (
	idle jpegState = iota
	underWay
	skipping // the rest of a picture that is counted as lost
)

func newJPEGFramer(out *output, p packing) *jpegFramer {
	return &jpegFramer{output: out, writer: newHeaderWriter(), sizer: jpeg.Sizer{Announced: image.Pt(p.width, p.height)}}
}

// onvifExtension returns the part of a JPEG that a packet's header holds, and whether that is a picture's first.
func onvifExtension(packet *rtp.Packet) (data []byte, isFirst, has bool) {
	const first, later, replay, replayBytes = 0xffd8, 0xffff, 0xabac, 12
	profile, data := packet.ExtensionProfile, packet.GetExtension(0)
	if profile == replay && len(data) >= replayBytes+4 {
		profile, data = binary.BigEndian.Uint16(data[replayBytes:]), data[replayBytes+4:]
	}
	if !packet.Extension || profile != first && profile != later {
		return nil, false, false
	}
	return data, profile == first, true
}

func (f *jpegFramer) take(packet *rtp.Packet) (err error) {
	extension, isFirst, hasExtension := onvifExtension(packet)
	h, isBare, err := f.headerOf(packet.Payload)
	if err != nil {
		return err // if it held part of a scan, the next packet's offset shows that
	}
	goesOn := !isFirst && (hasExtension || f.state == underWay && f.offset == 0 && !f.hasMovedOn())
	switch {
	case h.offset == 0 && len(packet.Payload) > 0 && !goesOn:
		if f.state == underWay { // its end has not shown, and a relay may have lost it
			f.sizer.Doubt()
		}
		err = f.finish()
		f.begin()
		f.state, f.header, f.isBare, f.offset = underWay, h, isBare, 0
		f.extension, f.scan = f.extension[:0], f.scan[:0]
	case f.state == skipping || f.skipped && h.offset != f.offset:
		f.skipPicture()
		return nil
	case h.offset != f.offset || f.hasSurelyMovedOn():
		f.skipPicture()
		return errNoBeginning
	case f.state == idle: // padding, or else the rest of a picture that the decoder will find too short
		f.marksParts = f.marksParts || len(h.data) > 0 && !bytes.HasSuffix(f.scan, jpeg.End)
		f.offset += len(h.data)
		return nil
	default:
		f.marksParts = f.marksParts || f.marked
	}
	if f.offset == 0 {
		f.extension = append(f.extension, extension...)
	} else {
		f.scan = append(f.scan, extension...)
	}
	f.scan = append(f.scan, h.data...)
	f.offset, f.latest, f.marked = f.offset+len(h.data), f.now, packet.Marker
	if len(f.extension)+len(f.scan) > maxFrameBytes {
		f.skipPicture()
		return errTooLarge
	}
	if cause := f.finishIfWhole(); cause != nil {
		return cause
	}
	return err
}

// headerOf makes one up for a packet that has none.
func (f *jpegFramer) headerOf(payload []byte) (h jpegHeader, isBare bool, err error) {
	switch {
	case isJPEGFile(payload):
		return jpegHeader{data: payload}, true, nil
	case len(payload) == 0, f.isBare && f.state != idle:
		return jpegHeader{offset: f.offset, data: payload}, f.isBare, nil
	default:
		h, err = readJPEGHeader(payload)
		return h, false, err
	}
}

func (f *jpegFramer) finishIfWhole() error {
	// A file's header may hold a thumbnail, with an end of its own.
	if bytes.HasSuffix(f.scan, jpeg.End) && (f.marked || !isJPEGFile(f.scan)) {
		return f.finish()
	}
	if f.marked && !f.marksParts && f.build() == nil { // if not, the next packet shows whether the marker lied
		f.state = idle
		f.deliver(nal.MJPEG, f.picture, true, false)
	}
	return nil
}

func (f *jpegFramer) finish() error {
	if f.state != underWay {
		return nil
	}
	f.state = idle
	if err := f.build(); err != nil {
		f.drop()
		return err
	}
	f.deliver(nal.MJPEG, f.picture, true, false)
	return nil
}

func (f *jpegFramer) build() (err error) {
	f.picture = f.picture[:0]
	if !isJPEGFile(f.scan) {
		if f.picture, err = f.writer.write(f.picture, f.header, f.extension); err != nil {
			return err
		}
	}
	f.picture = append(f.picture, f.scan...)
	if !bytes.HasSuffix(f.picture, jpeg.End) {
		f.picture = append(f.picture, jpeg.End...)
	}
	return f.sizer.Correct(f.picture)
}

// skipPicture counts the picture that is under way, and that of the packet at hand if it is another.
func (f *jpegFramer) skipPicture() {
	if f.state == underWay {
		f.drop()
	}
	if f.state == idle || f.hasMovedOn() {
		f.begin()
		f.drop()
	}
	f.state, f.latest = skipping, f.now
}

func (f *jpegFramer) lose() {
	// Within one picture, the offsets tell whether any of its scan is missing.
	isChecked := f.period > 0 && f.now == f.began && f.offset > 0 && !f.isBare
	if f.state == underWay && !isChecked {
		f.state = skipping
		f.drop()
	}
}

func (f *jpegFramer) passGap() bool   { return f.state == idle }
func (f *jpegFramer) isWaiting() bool { return false }
func (f *jpegFramer) stopWaiting()    {}
