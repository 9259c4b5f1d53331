package ingest

import (
	"errors"
	"fmt"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/location"
)

const (
	useRelay  = `relay it to RTSP with MediaMTX, as "Relays" in docs/sources.md shows`
	useFFmpeg = "have a program that reads it send MPEG-TS to a udp:// source or a named pipe"
)

// remedies say what to do about the schemes that people try.
var remedies = map[string]string{
	"srt": useRelay, "whep": useRelay, "wheps": useRelay, "webrtc": useRelay, "whip": useRelay,
	"rist":  "have ristreceiver pass it on to a udp:// source",
	"onvif": "ONVIF only tells where the video is, so write the camera's rtsp:// URL, which its manual has",
	"rtspt": "write rtsp://, and set rtsp_transport to tcp",
	"rtspu": "write rtsp://, and set rtsp_transport to udp",
	"rtspx": "write rtsps://, and set tls_verify to false",
	"s3":    "write a signed https:// URL, or mount the bucket",
	"gs":    "write a signed https:// URL, or mount the bucket",
	"smb":   "mount the share, and write the file's path",
	"nfs":   "mount the share, and write the file's path",
	"sftp":  "mount the folder, and write the file's path",
}

func errUnknownScheme(scheme string) error {
	remedy, isKnown := remedies[scheme]
	if !isKnown {
		remedy = "check the spelling, or " + useFFmpeg
	}
	return failure.New(failure.Unsupported, "this FFmpeg cannot read %s:// sources; %s", scheme, remedy)
}

// withAdvice adds what to do about a source that lacks its login, or is no video. Any other error stays as it is.
func withAdvice(where location.Location, err error) error {
	switch {
	case errors.Is(err, failure.ErrUnauthorized) && where.URL != nil && where.URL.User == nil:
		return fmt.Errorf("%w; none was given, so set username and password, or put them in the URL", err)
	case errors.Is(err, failure.ErrNotVideo) && where.Kind == location.Web:
		return fmt.Errorf("%w; if it is a web page, write the URL of the video itself: "+
			"a camera's manual has it, and `yt-dlp -g` prints a video site's", err)
	case errors.Is(err, failure.ErrNotVideo) && where.Kind == location.File:
		return fmt.Errorf("%w; if a recorder wrote it, export it as MP4 with the maker's player, "+
			"and if it is raw video, name its format as f in ffmpeg_options", err)
	case errors.Is(err, failure.ErrNoTrack):
		return fmt.Errorf("%w; it may be only sound, so look for the file or URL that has the picture", err)
	default:
		return err
	}
}
