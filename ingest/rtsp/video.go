package rtsp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/nal"
)

const maxOtherTracks = 8 // that are ever set up

// Payload types.
const (
	firstVideoType = 25 // those below are for sound
	jpegType       = 26
	mpegTSType     = 33
	firstFreeType  = 35
	maxPayloadType = 127
)

var (
	errNoDescription = failure.New(failure.Unsupported, "its description (SDP) lists no tracks")

	codecsByName = map[string]string{
		"H264": nal.H264, "H.264": nal.H264, "AVC": nal.H264,
		"H265": nal.H265, "H.265": nal.H265, "HEVC": nal.H265,
		"JPEG": nal.MJPEG, "MJPEG": nal.MJPEG,
	}
	digits = regexp.MustCompile(`\d+`)
)

// video is the track that is read.
type video struct {
	packing
	number, of    int
	payloadType   uint8
	clockRate     int
	parameterSets []byte
	otherTypes    [maxPayloadType + 1]bool // of the tracks that are no video
	control       string
	controls      []control
	otherControls []string
	isEncrypted   bool
	keyManagement string
}

// findVideo returns the numbered video track, or else the first that we can read.
func (d *sdp) findVideo(number *int) (*video, error) {
	if len(d.tracks) == 0 {
		return nil, errNoDescription
	}
	videos := slices.DeleteFunc(slices.Clone(d.tracks), func(t *track) bool { return !t.isVideo() })
	if err := failure.CheckTrack(number, len(videos)); err != nil {
		return nil, err
	}
	for _, read := range []func(*track) *video{(*track).announced, (*track).guessed} {
		for i, t := range videos {
			if v := read(t); v != nil && (number == nil || *number == i) {
				v.number, v.of = i, len(videos)
				d.complete(v, t)
				return v, nil
			}
		}
	}
	const message = "its codec is %.40s; set the camera to H.264, H.265 or MJPEG"
	return nil, failure.New(failure.Unsupported, message, videos[*cmp.Or(number, new(0))].encoding())
}

func (d *sdp) complete(v *video, t *track) {
	v.control, v.isEncrypted = t.get("control"), strings.Contains(t.protocol, "savp")
	v.keyManagement = cmp.Or(t.get("key-mgmt"), d.get("key-mgmt"))
	for _, other := range d.tracks {
		if other != t && len(v.otherControls) < maxOtherTracks {
			v.otherControls = append(v.otherControls, other.get("control"))
		}
		for _, payloadType := range other.payloadTypes {
			v.otherTypes[payloadType] = v.otherTypes[payloadType] || other.kind != "video"
		}
	}
}

func (t *track) isVideo() bool {
	isTransportStream := slices.Contains(t.payloadTypes, mpegTSType) || strings.HasPrefix(t.encoding(), "MP2T")
	return t.kind == "video" || isTransportStream || t.named() != nil
}

// encoding names the track's first format.
func (t *track) encoding() string {
	if maps, types := t.byType("rtpmap"); len(types) > 0 {
		return maps[types[0]]
	}
	return fmt.Sprint("payload type ", append(t.payloadTypes, 0)[0])
}

// named returns the first format whose rtpmap names a codec of ours, even if the media line leaves it out.
func (t *track) named() *video {
	maps, mapped := t.byType("rtpmap")
	for _, payloadType := range slices.Concat(t.payloadTypes, mapped) {
		name, rate, _ := strings.Cut(maps[payloadType], "/")
		if codec := codecsByName[strings.ToUpper(strings.TrimSpace(name))]; codec != "" {
			return t.format(codec, payloadType, leadingNumber(rate))
		}
	}
	return nil
}

func (t *track) announced() *video {
	v := t.named()
	if v == nil && slices.Contains(t.payloadTypes, jpegType) {
		return t.format(nal.MJPEG, jpegType, 0)
	}
	return v
}

// guessed is for a track that names no codec. Its packets will show whether the guess is right.
func (t *track) guessed() *video {
	payloadType := append(t.payloadTypes, 96)[0]
	if len(t.attributes["rtpmap"]) > 0 || payloadType < firstFreeType {
		return nil
	}
	if strings.Contains(t.get("fmtp"), "sprop-sps") {
		return t.format(nal.H265, payloadType, 0)
	}
	return t.format(nal.H264, payloadType, 0)
}

func (t *track) format(codec string, payloadType, clockRate int) *video {
	lists, types := t.byType("fmtp")
	if len(types) == 1 { // it is this format's, whatever its number
		lists[payloadType] = lists[types[0]]
	}
	given := parameters(lists[payloadType])
	v := &video{payloadType: uint8(payloadType), clockRate: cmp.Or(clockRate, 90000)}
	v.name, v.parameterSets = codec, parameterSetsOf(codec, given)
	v.hasDON = codec == nal.H264 && given["packetization-mode"] == "2" ||
		codec == nal.H265 && leadingNumber(given["sprop-max-don-diff"])+leadingNumber(given["sprop-depack-buf-nalus"]) > 0
	v.width, v.height = t.size()
	return v
}

// size is zero if the track states none. Each attribute that can state it ends in the two numbers.
func (t *track) size() (width, height int) {
	for _, name := range []string{"x-dimensions", "framesize", "cliprect"} {
		if numbers := digits.FindAllString(t.get(name), 4); len(numbers) >= 2 {
			width, height = leadingNumber(numbers[len(numbers)-2]), leadingNumber(numbers[len(numbers)-1])
			if name == "cliprect" { // top, left, bottom, right
				return height, width
			}
			return width, height
		}
	}
	return 0, 0
}

// parameterSetsOf returns those that can be read, in the order that a decoder needs.
func parameterSetsOf(codec string, given map[string]string) []byte {
	kindOf, first, last := func(unit []byte) byte { return unit[0] & 0x9f }, byte(7), byte(8)
	if codec == nal.H265 {
		kindOf, first, last = func(unit []byte) byte { return unit[0] >> 1 }, 32, 34
	}
	var units [][]byte
	for _, name := range []string{"sprop-parameter-sets", "sprop-vps", "sprop-sps", "sprop-pps"} {
		for text := range strings.SplitSeq(given[name], ",") {
			data, err := base64.RawStdEncoding.DecodeString(strings.Trim(text, "= "))
			for unit := range bytes.SplitSeq(data, []byte{0, 0, 1}) { // some come with start codes
				unit = bytes.TrimRight(unit, "\x00")
				if err == nil && codec != nal.MJPEG && len(unit) > 1 && kindOf(unit) >= first && kindOf(unit) <= last {
					units = append(units, unit)
				}
			}
		}
	}
	slices.SortStableFunc(units, func(a, b []byte) int { return cmp.Compare(kindOf(a), kindOf(b)) })
	return nal.AnnexB(nil, units...)
}

// plainSDP describes the video alone, as a codec of which gortsplib has nothing to check.
func (v *video) plainSDP() []byte {
	profile, keys := "AVP", ""
	if v.isEncrypted {
		profile = "SAVP"
	}
	if v.isEncrypted && v.keyManagement != "" {
		keys = "a=key-mgmt:" + v.keyManagement + "\r\n"
	}
	const text = "v=0\r\no=- 0 0 IN IP4 0.0.0.0\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/%s %d\r\na=rtpmap:%[2]d video/%d\r\n%s"
	return fmt.Appendf(nil, text, profile, v.payloadType, v.clockRate, keys)
}

// isTypeOf reports whether an RTP packet has the announced payload type.
func (v *video) isTypeOf(packet []byte) bool {
	return len(packet) >= rtpHeaderBytes && packet[1]&maxPayloadType == v.payloadType
}
