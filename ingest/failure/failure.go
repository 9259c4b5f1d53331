// Package failure says why a source has failed, in words that an installer can act on. It is not for other programs.
package failure

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/streamd-io/streamd/tensor"
)

// The values of Reason.
const (
	Unreachable  = "unreachable"
	Certificate  = "certificate"
	Unauthorized = "unauthorized"
	Forbidden    = "forbidden"
	NotFound     = "not_found"
	Refused      = "refused"
	Busy         = "busy"
	NoVideo      = "no_video"
	Stalled      = "stalled"
	Disconnected = "disconnected"
	Unsupported  = "unsupported"
	Damaged      = "damaged"
	OverLimit    = "limit"
	BadOption    = "option"
	Other        = "other"
)

// The failures that several packages meet.
var (
	ErrUnauthorized = New(Unauthorized, "the server refused the username or password")
	ErrNotVideo     = New(NoVideo, "it is not a video or picture that FFmpeg can read")
	ErrNoTrack      = New(NoVideo, "it has no video track")
	ErrNoPicture    = New(NoVideo, "it holds no picture that can be decoded")
	ErrChanged      = New(Damaged, "the file has changed since it was indexed")
	ErrDisconnected = New(Disconnected, "the source ended the stream")
	ErrNoAnswer     = New(Unreachable, "the host does not answer; check its address, its power and the network")
	ErrUnknownHost  = New(Unreachable, "the host's name cannot be resolved; check its spelling, or write its address")
	ErrCertificate  = New(Certificate,
		"the server's certificate is not trusted; name its authority in SSL_CERT_FILE, or set tls_verify to false")
	ErrCertificateName = New(Certificate, "the server's certificate is not trusted: it is for another name or address; "+
		"put the name that it has in the URL, or set tls_verify to false")
	ErrCertificateDate = New(Certificate, "the server's certificate is not trusted: it has expired or is not valid yet; "+
		"check both clocks, and renew it or set tls_verify to false")
	ErrLoginElsewhere = New(Unauthorized, "it leads to another host or port, or away from TLS, and is refused there; "+
		"the login goes only to the server in the source's URL, so name the other server there if the login is for it")
)

// Redirect is an RTSP server's answer that the stream is elsewhere.
type Redirect struct{ Location string }

func (Redirect) Error() string { return "the server redirects" }

// Inherent is a failure of the video itself, which no other way of fetching it would cure.
type Inherent struct{ error }

func (e Inherent) Unwrap() error { return e.error }

// NewInherent is New for an Inherent failure whose reason is Unsupported.
func NewInherent(format string, args ...any) error {
	return Inherent{New(Unsupported, format, args...)}
}

type failure struct {
	reason string
	error
}

func (f *failure) Unwrap() error { return f.error }

// New is fmt.Errorf with a reason. The words must be the same each time that the failure recurs.
func New(reason, format string, args ...any) error {
	return &failure{reason, fmt.Errorf(format, args...)}
}

// Reason returns the one that an error was made with, or Other.
func Reason(err error) string {
	if known, is := errors.AsType[*failure](err); is {
		return known.reason
	}
	return Other
}

// OfStatus takes an HTTP or RTSP status. The server's own words are left out, since they may quote the request.
func OfStatus(code int) error {
	switch code {
	case 401:
		return ErrUnauthorized
	case 403:
		return New(Forbidden, "the server forbids access (403); check the account's rights, and that it is not locked")
	case 404:
		return New(NotFound, "the server has no stream at this path (404); look the path up in the camera's manual")
	case 429, 453, 503:
		return New(Busy, "the server is busy or not ready (%d); it may have too many viewers", code)
	default:
		return New(Refused, "the server refuses the request (%d); check the URL's path and parameters", code)
	}
}

// OfSystem returns nil for an error that is not the system's.
func OfSystem(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrDisconnected
	}
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ECONNRESET, syscall.EPIPE:
		return ErrDisconnected
	case syscall.ECONNREFUSED:
		return New(Unreachable, "%w; check the port, and that the camera has this protocol turned on", errno)
	case syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EHOSTDOWN, syscall.ETIMEDOUT:
		return ErrNoAnswer
	case syscall.ENOENT, syscall.ENODEV, syscall.ENOTDIR:
		return &failure{NotFound, err}
	case syscall.EACCES:
		return &failure{Forbidden, errno}
	case syscall.EBUSY, syscall.EADDRINUSE:
		return New(Busy, "%w; another program has it open", errno)
	default:
		return nil
	}
}

// OfNetwork returns nil for an error that is not one of connecting, of TLS or of the system.
func OfNetwork(err error) error {
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case Reason(err) != Other:
		return err
	case errors.As(err, new(*net.DNSError)):
		return ErrUnknownHost
	case errors.As(err, &tls.RecordHeaderError{}):
		return New(Refused, "the server does not speak TLS on this port; try the URL without the s of its scheme")
	case OfSystem(err) != nil:
		return OfSystem(err)
	case !isNetwork:
		return nil
	case network.Timeout():
		return ErrNoAnswer
	case network.Op == "remote error":
		return New(Refused, "the server refuses the connection (%v); it may want a certificate, or TLS below 1.2",
			network.Err)
	default:
		return New(Unreachable, "%v", network.Err) // without the local port, which differs each time
	}
}

// MaxPixels is four 8K frames.
const MaxPixels = 1 << 27

// CheckSize refuses a frame that is too large.
func CheckSize(width, height int) error {
	const message = "%dx%d is over the limit of %d pixels a side, or %d in all"
	if max(width, height) > tensor.MaxSide || width*height > MaxPixels {
		return New(OverLimit, message, width, height, tensor.MaxSide, MaxPixels)
	}
	return nil
}

// CheckTrack refuses a source that has no video, or none of the number, if that is set.
func CheckTrack(number *int, videos int) error {
	switch {
	case videos == 0:
		return ErrNoTrack
	case number != nil && (*number < 0 || *number >= videos):
		return New(NoVideo, "it has no video track %d; its %d are numbered from 0", *number, videos)
	default:
		return nil
	}
}
