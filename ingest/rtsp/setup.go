package rtsp

import (
	"errors"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/pion/rtcp"

	"github.com/streamd-io/streamd/ingest/failure"
)

// setUp returns the session's URL.
func (s *session) setUp(client *gortsplib.Client, media *description.Media) (_ *base.URL, err error) {
	for _, control := range s.video.controls {
		s.trackURL, media.Control = control.track, control.track.String()
		if _, err = client.Setup(control.session, media, 0, 0); err == nil {
			s.decryptWith(client, media)
			return control.session, nil
		}
		if s.isInDoubt() || errors.Is(err, failure.ErrUnauthorized) || errors.As(err, &failure.Redirect{}) {
			return nil, err
		}
		if refusesTransport(err) || !dislikesRequest(err) {
			break
		}
	}
	return nil, setupError{err}
}

// decryptWith takes the packets of SRTP from gortsplib.
func (s *session) decryptWith(client *gortsplib.Client, media *description.Media) {
	if !s.video.isEncrypted {
		return
	}
	client.OnPacketRTP(media, media.Formats[0], s.receiver.takePacket)
	client.OnPacketRTCP(media, func(packet rtcp.Packet) {
		if report, isReport := packet.(*rtcp.SenderReport); isReport {
			s.receiver.takeReport(report)
		}
	})
}

// play sets up the other tracks only for a camera that insists, since they cost bandwidth.
func (s *session) play(client *gortsplib.Client, url *base.URL) error {
	_, err := client.Play(nil)
	if dislikesRequest(err) && !s.isInDoubt() && len(s.video.otherControls) > 0 && !s.video.isEncrypted {
		for _, control := range s.video.otherControls {
			s.trackURL = controlsOf(url, "", "", control)[0].track
			_, _ = client.Setup(url, &description.Media{Formats: []format.Format{&format.Generic{}}}, 0, 0) // PLAY tells
		}
		_, err = client.Play(nil)
	}
	if dislikesRequest(err) && !s.isInDoubt() {
		return failure.New(failure.Unsupported, "the camera refuses to play the video it has set up (%d)", statusOf(err))
	}
	return err
}
