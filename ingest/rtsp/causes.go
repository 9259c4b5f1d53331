package rtsp

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/liberrors"

	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
)

// ErrHungUpOnLogin may be a camera's way of refusing a password.
var ErrHungUpOnLogin = failure.New(failure.Disconnected,
	"the camera hung up when it was sent the login; check the username and password")

var errNoRTSP = failure.New(failure.Disconnected,
	"the server hung up without an RTSP answer; check the port, and whether it takes rtsp:// or rtsps://")

// setupError is a failure that another transport may get past.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// statusOf is 0 for an error that is no refusal.
func statusOf(err error) base.StatusCode {
	status, _ := errors.AsType[liberrors.ErrClientBadStatusCode](err)
	return status.Code
}

// dislikesRequest is true of a refusal that may be down to how we asked, and not to the account or the camera's load.
func dislikesRequest(err error) bool {
	return statusOf(err) != 0 && slices.Contains([]string{failure.Refused, failure.NotFound},
		failure.Reason(failure.OfStatus(int(statusOf(err)))))
}

func refusesTransport(err error) bool {
	return statusOf(err) == base.StatusUnsupportedTransport || errors.Is(err, errOtherTransport)
}

// explainSetup takes the failure of the last transport.
func (c *Client) explainSetup(err error, o demux.Options) error {
	switch {
	case refusesTransport(err) && len(c.transports) == 1:
		name := strings.ToLower(c.transports[0].String())
		return failure.New(failure.Refused, "the camera refuses the transport %s; set rtsp_transport to auto", name)
	case refusesTransport(err):
		return failure.New(failure.Unsupported, "the camera refuses both TCP and UDP; it may offer only multicast")
	case dislikesRequest(err):
		return failure.New(failure.Unsupported, "the camera refuses to set up the video it describes (%d)", statusOf(err))
	case errors.Is(explain(err, o), failure.ErrDisconnected):
		return failure.New(failure.Unsupported, "the camera hangs up when it is asked to set up the video it describes")
	default:
		return explain(err, o)
	}
}

func explain(err error, o demux.Options) error {
	switch {
	case failure.Reason(err) != failure.Other, errors.As(err, &failure.Redirect{}):
		return err
	case statusOf(err) != 0:
		return failure.OfStatus(int(statusOf(err)))
	case errors.As(err, &tls.RecordHeaderError{}):
		return failure.New(failure.Refused, "the server does not speak TLS on this port; try rtsp://")
	case failure.OfNetwork(err) != nil:
		return failure.OfNetwork(err)
	default:
		const message = "the answer is not RTSP that we can use; check the port (%.200s)"
		return failure.New(failure.Unsupported, message, o.Log.Scrub(err.Error()))
	}
}
