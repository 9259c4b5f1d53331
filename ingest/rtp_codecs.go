package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/bluenviron/gortsplib/v5/pkg/format/rtph264"
	"github.com/bluenviron/gortsplib/v5/pkg/format/rtph265"
	"github.com/bluenviron/gortsplib/v5/pkg/format/rtpmjpeg"
	"github.com/pion/rtp"
)

// maxPreambleBytes bounds the parameter sets and notes that wait for their frame.
const maxPreambleBytes = 1 << 20

// depacketizer returns a frame's bytes once a packet completes it, and whether they surely have its beginning.
type depacketizer func(*rtp.Packet) (data []byte, opens bool, err error)

// rtpCodec is what differs between the codecs that RTSP carries.
type rtpCodec struct {
	format.Format
	id              C.enum_AVCodecID
	parameterSets   []byte
	newDepacketizer func() (depacketizer, error)
}

// findVideo returns the numbered video track, or else the first that we can read.
func findVideo(session *description.Session, number *int, t *track) (*description.Media, rtpCodec, error) {
	videos := slices.DeleteFunc(slices.Clone(session.Medias), func(media *description.Media) bool { return media.Type != description.MediaTypeVideo })
	err := checkTrack(number, len(videos))
	if err != nil {
		return nil, rtpCodec{}, err
	}
	for i, media := range videos {
		for _, offered := range media.Formats {
			if number != nil && *number != i {
				break
			}
			if codec, known := codecOf(offered); known {
				if _, unusable := codec.newDepacketizer(); unusable == nil {
					t.number, t.of = i, len(videos)
					return media, codec, nil
				}
			}
			name := cmp.Or(offered.RTPMap(), fmt.Sprint("payload type ", offered.PayloadType()))
			err = failf(unsupported, "its codec is %.40s; set the camera to H.264, H.265 or MJPEG, or rtsp_client to ffmpeg", name)
		}
	}
	return nil, rtpCodec{}, cmp.Or(err, errNoTrack)
}

func codecOf(offered format.Format) (codec rtpCodec, known bool) {
	switch f := offered.(type) {
	case *format.H264:
		return rtpCodec{f, C.AV_CODEC_ID_H264, annexB([][]byte{f.SPS, f.PPS}), func() (depacketizer, error) {
			decoder, err := f.CreateDecoder()
			return joinNALUs(C.AV_CODEC_ID_H264, decoder.Decode, rtph264.ErrMorePacketsNeeded), err
		}}, true
	case *format.H265:
		return rtpCodec{f, C.AV_CODEC_ID_HEVC, annexB([][]byte{f.VPS, f.SPS, f.PPS}), func() (depacketizer, error) {
			decoder, err := f.CreateDecoder()
			return joinNALUs(C.AV_CODEC_ID_HEVC, decoder.Decode, rtph265.ErrMorePacketsNeeded), err
		}}, true
	case *format.MJPEG:
		return rtpCodec{f, C.AV_CODEC_ID_MJPEG, nil, func() (depacketizer, error) {
			decoder, err := f.CreateDecoder()
			return func(packet *rtp.Packet) ([]byte, bool, error) {
				picture, err := decoder.Decode(packet)
				if errors.Is(err, rtpmjpeg.ErrMorePacketsNeeded) {
					err = nil
				}
				return picture, true, err
			}, err
		}}, true
	default:
		return rtpCodec{}, false
	}
}

// joinNALUs keeps units that some cameras send as a frame of their own, such as parameter sets, for the next picture.
func joinNALUs(codec C.enum_AVCodecID, decode func(*rtp.Packet) ([][]byte, error), incomplete error) depacketizer {
	var preamble []byte
	var opens bool
	return func(packet *rtp.Packet) ([]byte, bool, error) {
		units, err := decode(packet)
		if errors.Is(err, incomplete) {
			return nil, false, nil
		}
		if preamble == nil && len(units) > 0 {
			opens = kindOf(codec, units[0]).opens
		}
		data := annexB(units)
		if preamble != nil {
			data, preamble = append(preamble, data...), nil
		}
		if !slices.ContainsFunc(units, func(unit []byte) bool { return kindOf(codec, unit).slice }) && len(data) < maxPreambleBytes {
			data, preamble = nil, data
		}
		return data, opens, err
	}
}
