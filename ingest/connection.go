package ingest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"

	"github.com/streamd-io/streamd/internal/location"
)

// connection is what an input is opened with.
type connection struct {
	*Source
	*ear
	where location.Location // with its login
}

func (s *Source) newConnection() (c connection, err error) {
	c = connection{Source: s, where: s.location}
	if given := s.location.URL; given != nil {
		password, _ := given.User.Password()
		username, password := cmp.Or(s.options.Username, given.User.Username()), cmp.Or(s.options.Password, password)
		if s.options.PasswordFile != "" {
			if password, err = location.ReadPassword(s.options.PasswordFile); err != nil {
				return c, &failure{badOption, err}
			}
		}
		if c.where.URL = new(*given); username+password != "" {
			c.where.URL.User = url.UserPassword(username, password)
		}
	}
	c.ear = &ear{s.options.Log, c.where.Scrubber(slices.Collect(maps.Values(s.options.FFmpeg))...), s.budget}
	return c, nil
}

// open also settles whether the source is live.
func (c connection) open(ctx context.Context) (in input, t track, err error) {
	switch {
	case c.where.Kind == location.RTSP && !c.options.RTSPByFFmpeg:
		in, t, err = c.openRTSP(ctx)
	case c.where.IsSequence():
		in, t, err = c.openSequence(ctx)
	default:
		in, t, err = c.openFFmpeg(ctx)
	}
	switch {
	case errors.Is(err, errUnknownProtocol):
		c.live = false // no retry can help
		return nil, t, failf(unsupported, "this FFmpeg cannot read %s:// sources", c.where.URL.Scheme)
	case err != nil && c.where.Kind == location.Web && !c.hasBeenLive:
		// What has not answered may be a camera, whatever its name.
		c.live = c.isLive(c.where.SeemsLive() || !c.hasPlayed && (ctx.Err() != nil || slices.Contains([]string{unreachable, disconnected, busy}, Reason(err))))
	case err == nil && c.hasBeenLive && !t.live:
		// It may show a placeholder, or a finished playlist, until it is back.
		in.close()
		t.free()
		return nil, t, errDisconnected
	case err == nil:
		c.live, c.hasBeenLive, c.hasPlayed = t.live, t.live, true
	}
	return in, t, err
}
