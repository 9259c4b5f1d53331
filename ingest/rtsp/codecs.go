package rtsp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/nal"
)

// codec is what differs between those that RTSP carries.
type codec struct {
	format.Format
	packing
	parameterSets []byte
}

// video is a track of a session.
type video struct {
	codec
	media      *description.Media
	number, of int
}

// findVideo returns the numbered video track, or else the first that we can read.
func findVideo(session *description.Session, number *int) (*video, error) {
	isOther := func(media *description.Media) bool { return media.Type != description.MediaTypeVideo }
	videos := slices.DeleteFunc(slices.Clone(session.Medias), isOther)
	if err := failure.CheckTrack(number, len(videos)); err != nil {
		return nil, err
	}
	err := failure.ErrNoTrack
	for i, media := range videos {
		if number != nil && *number != i {
			continue
		}
		for _, offered := range media.Formats {
			if codec, known := codecOf(offered); known {
				return &video{codec, media, i, len(videos)}, nil
			}
			const message = "its codec is %.40s; set the camera to H.264, H.265 or MJPEG"
			name := cmp.Or(offered.RTPMap(), fmt.Sprint("payload type ", offered.PayloadType()))
			err = failure.New(failure.Unsupported, message, name)
		}
	}
	return nil, err
}

func codecOf(offered format.Format) (_ codec, known bool) {
	switch f := offered.(type) {
	case *format.H264:
		return codec{f, packing{name: nal.H264, hasDON: f.PacketizationMode == 2}, nal.AnnexB(nil, f.SPS, f.PPS)}, true
	case *format.H265:
		return codec{f, packing{name: nal.H265, hasDON: f.MaxDONDiff > 0}, nal.AnnexB(nil, f.VPS, f.SPS, f.PPS)}, true
	case *format.MJPEG:
		return codec{f, packing{name: nal.MJPEG}, nil}, true
	default:
		return codec{}, false
	}
}
