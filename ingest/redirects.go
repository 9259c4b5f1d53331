package ingest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/trust"
)

type opener func(context.Context, demux.Options) (demux.Input, *av.Track, error)

// followingRedirects follows RTSP's. Left to themselves, both clients would take the login along.
func (open opener) followingRedirects(ctx context.Context, given demux.Options) (demux.Input, *av.Track, error) {
	o := given
	for range failure.MaxRedirects + 1 {
		in, t, err := open(ctx, o)
		if redirect, is := errors.AsType[failure.Redirect](err); is {
			if o, err = redirected(given, o, redirect.Location); err == nil {
				continue
			}
		}
		isRefused := errors.Is(err, ErrUnauthorized) || Reason(err) == failure.Forbidden
		if isRefused && given.URL != nil && given.URL.User != nil && o.URL.User != given.URL.User {
			err = failure.ErrLoginElsewhere
		}
		return in, t, err
	}
	return nil, nil, failure.New(failure.Refused, "the server redirects more than %d times", failure.MaxRedirects)
}

// redirected returns what to open next, with the login that was given only if that is for the same server.
func redirected(given, last demux.Options, location string) (demux.Options, error) {
	next, err := last.URL.Parse(location)
	switch {
	case err != nil || next.Scheme != "rtsp" && next.Scheme != "rtsps" || next.Hostname() == "":
		return last, failure.New(failure.Refused, "the server redirects to something that is no RTSP URL")
	case last.URL.Scheme == "rtsps" && next.Scheme == "rtsp":
		return last, failure.New(failure.Refused, "the server redirects from rtsps:// to rtsp://, which has no TLS")
	}
	o := given
	o.URL = next
	if !trust.ServerOf(given.URL).SharesLoginWith(trust.ServerOf(next)) {
		o.FFmpeg = maps.Clone(given.FFmpeg)
		maps.DeleteFunc(o.FFmpeg, func(name, _ string) bool { return slices.Contains(trust.OwnServersOptions, name) })
	} else if given.URL.User != nil {
		next.User = given.URL.User
	}
	return o, nil
}
