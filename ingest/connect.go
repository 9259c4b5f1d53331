package ingest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/location"
)

// withLogin returns what to open an input with, and a log that hides its secrets.
func (s *Source) withLogin() (o demux.Options, err error) {
	o = s.input
	if o.URL != nil {
		username := cmp.Or(s.options.Username, o.URL.User.Username())
		password, _ := o.URL.User.Password()
		password = cmp.Or(s.options.Password, password)
		if s.options.PasswordFile != "" {
			if password, err = location.ReadPassword(s.options.PasswordFile); err != nil {
				return o, failure.New(failure.BadOption, "%w", err)
			}
		}
		if username+password != "" {
			o.URL = new(*o.URL)
			o.URL.User = url.UserPassword(username, password)
		}
	}
	o.Log.Scrub = o.Scrubber(slices.Collect(maps.Values(o.FFmpeg))...)
	return o, nil
}

// connect also settles whether the source is live.
func (s *Source) connect(ctx context.Context, o demux.Options) (demux.Input, *av.Track, error) {
	open := opener(demux.OpenContainer)
	switch {
	case s.route != nil && s.route.client != nil:
		open = s.route.client.Open
	case s.route != nil:
		open, o.RTSPTransport = demux.OpenRTSP, s.route.transport
	case o.IsSequence():
		open = demux.OpenSequence
	}
	in, t, err := open.followingRedirects(ctx, o)
	switch {
	case errors.Is(err, av.ErrUnknownProtocol):
		s.live = false // no retry can help
		err = errUnknownScheme(o.URL.Scheme)
	case err != nil && o.Kind == location.Web && !s.hasBeenLive:
		// What has not answered may be a camera, whatever its name.
		passing := []string{failure.Unreachable, failure.Disconnected, failure.Busy}
		isAway := ctx.Err() != nil || slices.Contains(passing, Reason(err))
		s.live = o.IsLive(o.SeemsLive() || isAway && !s.hasPlayed)
	case err == nil && s.hasBeenLive && !t.Live:
		// It may show a placeholder, or a finished playlist, until it is back.
		in.Close()
		t.Free()
		err = failure.ErrDisconnected
	case err == nil:
		s.live, s.hasBeenLive, s.hasPlayed = t.Live, t.Live, true
		t.AsStored = o.Picture.AsStored
	}
	return in, t, withAdvice(o.Location, err)
}
