package ingest

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/streamd-io/streamd/tensor"
)

// The values of Reason.
const (
	unreachable  = "unreachable"
	certificate  = "certificate"
	unauthorized = "unauthorized"
	forbidden    = "forbidden"
	notFound     = "not_found"
	refused      = "refused"
	busy         = "busy"
	noVideo      = "no_video"
	stalled      = "stalled"
	disconnected = "disconnected"
	unsupported  = "unsupported"
	damaged      = "damaged"
	overLimit    = "limit"
	badOption    = "option"
)

var (
	// ErrUnauthorized is the cause when a server refuses the username and password.
	ErrUnauthorized = failf(unauthorized, "the server refused the username or password")
	// ErrStalled is the cause when a remote source stops sending video, or never starts.
	ErrStalled = failf(stalled, "no video")

	errNotVideo     = failf(noVideo, "it is not a video or picture that FFmpeg can read")
	errNoTrack      = failf(noVideo, "it has no video track")
	errNoPicture    = failf(noVideo, "it holds no picture that can be decoded")
	errIncomplete   = errors.New("a frame is incomplete")
	errPacketLost   = errors.New("a packet is incomplete or missing")
	errDisconnected = failf(disconnected, "the source ended the stream")
	errNoAnswer     = failf(unreachable, "the host does not answer; check its address, its power and the network")
	errUnknownHost  = failf(unreachable, "the host's name cannot be resolved; check its spelling, or write its address")
	errCertificate  = failf(certificate, "the server's certificate is not trusted; name its authority in SSL_CERT_FILE, or set tls_verify to false")
)

// failure is an error in words that an installer can act on. They are the same each time that it recurs.
type failure struct {
	reason string
	error
}

func failf(reason, format string, args ...any) error {
	return &failure{reason, fmt.Errorf(format, args...)}
}

func (f *failure) Unwrap() error { return f.error }

// Reason returns one word for why a source failed, such as "unreachable" or "unauthorized". It is "other" for the rest.
func Reason(err error) string {
	if known, is := errors.AsType[*failure](err); is {
		return known.reason
	}
	return "other"
}

// explainStatus takes an HTTP or RTSP status. The server's own words are left out, since they may quote the request.
func explainStatus(code int) error {
	switch code {
	case 401:
		return ErrUnauthorized
	case 403:
		return failf(forbidden, "the server forbids access (403); check the account's rights, and that it is not locked")
	case 404:
		return failf(notFound, "the server has no stream at this path (404); look the path up in the camera's manual")
	case 429, 453, 503:
		return failf(busy, "the server is busy or not ready (%d); it may have too many viewers", code)
	default:
		return failf(refused, "the server refuses the request (%d); check the URL's path and parameters", code)
	}
}

// explainSystem returns nil for an error that is not the system's.
func explainSystem(err error) error {
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errno == syscall.ECONNRESET, errno == syscall.EPIPE:
		return errDisconnected
	case !isErrno:
		return nil
	case errno == syscall.ECONNREFUSED:
		return failf(unreachable, "%w; check the port, and that the camera has this protocol turned on", errno)
	case errno == syscall.EHOSTUNREACH, errno == syscall.ENETUNREACH, errno == syscall.EHOSTDOWN, errno == syscall.ETIMEDOUT:
		return errNoAnswer
	case errno == syscall.ENOENT, errno == syscall.ENODEV, errno == syscall.ENOTDIR:
		return &failure{notFound, err}
	case errno == syscall.EACCES:
		return &failure{forbidden, errno}
	case errno == syscall.EBUSY, errno == syscall.EADDRINUSE:
		return failf(busy, "%w; another program has it open", errno)
	default:
		return nil
	}
}

// maxPixels is four 8K frames.
const maxPixels = 1 << 27

func checkSize(width, height int) error {
	if max(width, height) > tensor.MaxSide || width*height > maxPixels {
		return failf(overLimit, "%dx%d is over the limit of %d pixels a side, or %d in all", width, height, tensor.MaxSide, maxPixels)
	}
	return nil
}
