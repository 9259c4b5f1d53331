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

// depacketizer returns a frame's bytes once a packet completes it, and whether decoding can start there.
type depacketizer func(*rtp.Packet) (data []byte, startsClean bool, err error)

// rtpCodec is what differs between the codecs that RTSP carries.
type rtpCodec struct {
	id              C.enum_AVCodecID
	parameterSets   []byte
	newDepacketizer func() (depacketizer, error)
}

func findVideo(session *description.Session) (*description.Media, format.Format, rtpCodec, error) {
	unsupported := error(nil)
	for _, media := range session.Medias {
		for _, offered := range media.Formats {
			if codec, known := codecOf(offered); known {
				_, err := codec.newDepacketizer()
				return media, offered, codec, err
			}
			if media.Type == description.MediaTypeVideo {
				name := cmp.Or(offered.RTPMap(), fmt.Sprint("payload type ", offered.PayloadType()))
				unsupported = fmt.Errorf("its codec is %s; set the camera to H.264, H.265 or MJPEG", name)
			}
		}
	}
	return nil, nil, rtpCodec{}, cmp.Or(unsupported, errors.New("it has no video track"))
}

func codecOf(offered format.Format) (codec rtpCodec, known bool) {
	switch f := offered.(type) {
	case *format.H264:
		return rtpCodec{C.AV_CODEC_ID_H264, annexB([][]byte{f.SPS, f.PPS}), func() (depacketizer, error) {
			decoder, err := f.CreateDecoder()
			return joinNALUs(decoder.Decode, rtph264.ErrMorePacketsNeeded, startsH264), err
		}}, true
	case *format.H265:
		return rtpCodec{C.AV_CODEC_ID_HEVC, annexB([][]byte{f.VPS, f.SPS, f.PPS}), func() (depacketizer, error) {
			decoder, err := f.CreateDecoder()
			return joinNALUs(decoder.Decode, rtph265.ErrMorePacketsNeeded, startsH265), err
		}}, true
	case *format.MJPEG:
		return rtpCodec{C.AV_CODEC_ID_MJPEG, nil, func() (depacketizer, error) {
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

func joinNALUs(decode func(*rtp.Packet) ([][]byte, error), incomplete error, starts func([]byte) bool) depacketizer {
	return func(packet *rtp.Packet) ([]byte, bool, error) {
		units, err := decode(packet)
		if errors.Is(err, incomplete) {
			err = nil
		}
		return annexB(units), slices.ContainsFunc(units, starts), err
	}
}

func annexB(units [][]byte) (stream []byte) {
	for _, unit := range units {
		if len(unit) > 0 {
			stream = append(append(stream, 0, 0, 0, 1), unit...)
		}
	}
	return stream
}

// startsH264 also takes parameter sets and recovery points, which are all that a camera with intra refresh
// sends. FFmpeg then holds its frames back until the picture is whole.
func startsH264(unit []byte) bool {
	const idr, sei, sps, recoveryPoint = 5, 6, 7, 6
	if len(unit) < 2 {
		return false
	}
	kind := unit[0] & 0x1f
	return kind == idr || kind == sps || kind == sei && unit[1] == recoveryPoint
}

// startsH265 takes only keyframes: from anywhere else, FFmpeg would emit grey frames.
func startsH265(unit []byte) bool {
	const firstKeyframe, lastKeyframe = 16, 21
	if len(unit) < 2 {
		return false
	}
	kind := unit[0] >> 1 & 0x3f
	return kind >= firstKeyframe && kind <= lastKeyframe
}
