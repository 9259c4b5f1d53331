package demux

import (
	"errors"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/jpeg"
	"github.com/streamd-io/streamd/ingest/nal"
)

// maxMisfits pictures in a row that do not fit their size are more than damage.
const maxMisfits = 20

// sizedJPEG corrects the size of pictures that come by RTP, since FFmpeg believes one that has wrapped at 2,048.
type sizedJPEG struct {
	Input
	sizer   jpeg.Sizer
	misfits int
}

// withTrueSizes returns the demuxer itself, unless it reads JPEG from RTP.
func (d *Demuxer) withTrueSizes() Input {
	if d.track.Codec != nal.MJPEG || !slices.Contains([]string{"rtsp", "rtp", "sdp"}, d.container.Name) {
		return d
	}
	return &sizedJPEG{Input: d}
}

func (s *sizedJPEG) Read() (*av.Packet, error) {
	p, err := s.Input.Read()
	if err != nil {
		return nil, err
	}
	err = s.sizer.Correct(p.Data())
	if err == nil {
		s.misfits = 0
		return p, nil
	}
	p.Mark(av.Corrupt)
	if errors.Is(err, jpeg.ErrSize) {
		s.misfits++
	}
	if s.misfits == maxMisfits {
		p.Free()
		return nil, err
	}
	return p, nil
}
