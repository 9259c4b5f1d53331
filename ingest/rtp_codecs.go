package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"
)

// rtpCodec is what differs between the codecs that RTSP carries.
type rtpCodec struct {
	format.Format
	id              C.enum_AVCodecID
	parameterSets   []byte
	newDepacketizer func() depacketizer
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
				t.number, t.of = i, len(videos)
				return media, codec, nil
			}
			name := cmp.Or(offered.RTPMap(), fmt.Sprint("payload type ", offered.PayloadType()))
			err = failf(unsupported, "its codec is %.40s; set the camera to H.264, H.265 or MJPEG, or rtsp_client to ffmpeg", name)
		}
	}
	return nil, rtpCodec{}, cmp.Or(err, errNoTrack)
}

// codecOf leaves out the modes in which units are sent out of order.
func codecOf(offered format.Format) (codec rtpCodec, known bool) {
	switch f := offered.(type) {
	case *format.H264:
		return rtpCodec{f, C.AV_CODEC_ID_H264, annexB(nil, f.SPS, f.PPS), func() depacketizer { return nalDepacketizer(h264Payload) }}, f.PacketizationMode < 2
	case *format.H265:
		return rtpCodec{f, C.AV_CODEC_ID_HEVC, annexB(nil, f.VPS, f.SPS, f.PPS), func() depacketizer { return nalDepacketizer(h265Payload) }}, f.MaxDONDiff == 0
	case *format.MJPEG:
		return rtpCodec{f, C.AV_CODEC_ID_MJPEG, nil, jpegDepacketizer}, true
	default:
		return rtpCodec{}, false
	}
}
