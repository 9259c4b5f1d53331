package rtsp

import (
	"bytes"
	"errors"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/nal"
)

// unitFramer finds the frames of H.264 and H.265. A frame ends for sure where the next one's first slice begins.
// The marker bit says so a frame sooner, and is believed once it has been seen to be right.
type unitFramer struct {
	*output
	reader *unitReader

	frame   []byte
	scanned int // how much of it has been searched for units
	next    int // where the units that belong to the next slice begin, or -1

	hasPicture bool
	content    nal.Content // as its first slice began
	slices     int
	partial    bool // part of the picture is missing
	doubt      doubt
	sendsSets  map[bool]bool // before keyframes, and before other frames; absent until one has come

	marker markerTrust
}

// doubt is what may be missing before the next frame's first slice.
type doubt int

const (
	noDoubt   doubt = iota
	maybeSets       // the packets' numbers have a gap that is too short in time for a frame
	anything
)

func newUnitFramer(out *output, p packing) *unitFramer {
	return &unitFramer{
		output: out, reader: newUnitReader(p.name, p.hasDON), next: -1,
		sendsSets: map[bool]bool{}, marker: markerTrust{fewestSlices: map[ending]int{}},
	}
}

func (f *unitFramer) take(packet *rtp.Packet) error {
	before, lackedEnd := len(f.frame), f.reader.lacksEnd() && f.marker.open == nil
	frame, continues, err := f.reader.read(f.frame, packet.Payload)
	f.frame = frame
	switch {
	case len(frame) > maxFrameBytes:
		err = errTooLarge
	case errors.Is(err, errNoBeginning):
		if f.partial || f.doubt != noDoubt || f.pictures == 0 { // a loss explains it, or joining
			err = nil
		}
		f.continuePicture(true)
		return err
	case continues && (f.hasPicture && f.next < 0 || before == 0): // more of a slice
		f.continuePicture(false)
	case !continues && lackedEnd && len(frame) > before:
		f.partial, f.doubt = f.hasPicture, anything
		f.gap.Broken = true
	}
	if err != nil && !errors.Is(err, errUnknown) {
		f.lose()
		f.continuePicture(true)
		return err
	}
	f.scan()
	if packet.Marker && f.hasPicture && !f.partial && f.marker.see(f.ending(), f.slices) {
		f.finish()
	}
	return err
}

// scan looks at each unit that has begun, since one payload may hold several behind start codes.
func (f *unitFramer) scan() {
	for {
		i := bytes.Index(f.frame[f.scanned:], startCode)
		if i < 0 {
			f.scanned = max(f.scanned, len(f.frame)-len(startCode)+1)
			return
		}
		f.scanned += i
		unit := f.frame[f.scanned+len(startCode):]
		if len(unit) <= f.reader.headerBytes {
			return
		}
		f.place(nal.PlaceOf(f.reader.codec, unit))
		f.scanned = min(f.scanned+len(startCode), len(f.frame)) // a broken frame may have just been dropped
	}
}

func (f *unitFramer) place(place nal.Place) {
	switch place {
	case nal.FirstSlice:
		if f.hasPicture && f.marker.lacksEnd(f.content.Starts, f.slices) {
			f.partial = true
		}
		f.marker.confirm(f.slices)
		f.holdBackFromHere()
		f.finish()
		f.begin()
		f.hasPicture, f.slices, f.content = true, 1, nal.Survey(f.reader.codec, f.frame)
	case nal.LaterSlice:
		f.slices++
		f.continuePicture(false)
	case nal.Parameters, nal.Prefix:
		f.holdBackFromHere()
	case nal.Suffix, nal.Unknown:
	}
}

func (f *unitFramer) holdBackFromHere() {
	if f.hasPicture && f.next < 0 {
		f.next = f.scanned
		if f.next > 0 && f.frame[f.next-1] == 0 { // a start code of four bytes
			f.next--
		}
	}
}

// continuePicture takes note of data that cannot begin one.
func (f *unitFramer) continuePicture(isCut bool) {
	if f.marker.open != nil && (f.hasPicture || !f.hasMovedOn()) {
		f.marker.lies = true
	}
	if f.hasPicture && f.hasSurelyMovedOn() { // a relay has lost the start of a frame, and numbered its packets on
		f.partial = true
		f.finish()
	}
	if !f.hasPicture {
		f.begin()
		f.hasPicture, isCut = true, true
	}
	if isCut || f.partial {
		f.partial, f.doubt = true, noDoubt
	}
	f.marker.open, f.next, f.latest = nil, -1, f.now
}

func (f *unitFramer) ending() ending { return ending{f.content.Starts, f.reader.inFragment} }

// finish hands on the picture, and keeps the units that belong to the next.
func (f *unitFramer) finish() {
	if !f.hasPicture {
		return
	}
	end := len(f.frame)
	if f.next >= 0 {
		end = f.next
	}
	if f.partial {
		f.drop()
	} else {
		f.handOn(f.frame[:end])
	}
	f.frame = f.frame[:copy(f.frame, f.frame[end:])]
	f.scanned, f.next = max(f.scanned-end, 0), -1
	f.hasPicture, f.partial = false, false
}

func (f *unitFramer) handOn(frame []byte) {
	content := f.content
	sendsSets, isKnown := f.sendsSets[content.Starts]
	isCorrupt := !content.Opens && (f.doubt == anything || f.doubt == maybeSets && (sendsSets || !isKnown))
	if f.doubt == noDoubt {
		f.sendsSets[content.Starts] = sendsSets || nal.BeginsWithSets(f.reader.codec, frame)
	}
	f.doubt = noDoubt
	f.deliver(f.reader.codec, frame, content.Starts, isCorrupt)
}

func (f *unitFramer) lose() {
	f.frame, f.scanned, f.next, f.marker.open = f.frame[:0], 0, -1, nil
	f.reader.inFragment = false
	f.partial, f.doubt = f.hasPicture, anything
	if f.hasMovedOn() {
		f.finish()
	}
}

func (f *unitFramer) passGap() bool {
	if f.hasPicture || len(f.frame) > 0 || f.marker.open == nil {
		return false
	}
	f.doubt, f.marker.open, f.reader.inFragment = max(f.doubt, maybeSets), nil, false
	return true
}

func (f *unitFramer) isWaiting() bool { return f.hasPicture && f.marker.open != nil }

func (f *unitFramer) stopWaiting() {
	if f.isWaiting() {
		f.finish()
	}
}
