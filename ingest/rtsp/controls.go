package rtsp

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
)

// control has the URLs by which a camera knows a session and its video.
type control struct{ session, track *base.URL }

// controlsOf lists what a description's URLs may mean, the likeliest first. Cameras disagree on how to join them.
func controlsOf(asked *base.URL, contentBase, ofSession, ofTrack string) (all []control) {
	if strings.HasPrefix(contentBase, "/") {
		contentBase = asked.Scheme + "://" + asked.Host + contentBase
	}
	for _, session := range []*base.URL{cmp.Or(parseURL(ofSession), parseURL(contentBase), asked), asked} {
		for _, text := range joinings(session, ofTrack) {
			track := parseURL(text)
			isListed := func(c control) bool { return c.track.String() == track.String() }
			if track != nil && !slices.ContainsFunc(all, isListed) {
				all = append(all, control{session, track})
			}
		}
	}
	if len(all) == 0 {
		return []control{{asked, asked}}
	}
	return all
}

func joinings(session *base.URL, track string) []string {
	if absolute := parseURL(track); absolute != nil {
		moved := absolute.Clone() // a camera behind a router names its inner address
		moved.Host = session.Host
		return []string{moved.String(), track}
	}
	stem := session.String()
	if track == "" || track == "*" {
		return []string{stem}
	}
	all := []string{strings.TrimSuffix(stem, "/") + "/" + track}
	if track[0] == '?' || track[0] == '/' {
		all = slices.Insert(all, 0, stem+track)
	}
	if resolved, err := (*url.URL)(session).Parse(track); err == nil {
		all = append(all, resolved.String())
	}
	return all
}

// parseURL returns nil for what is no RTSP URL.
func parseURL(text string) *base.URL {
	parsed, err := base.ParseURL(text)
	if err != nil || parsed.Host == "" {
		return nil
	}
	return parsed.CloneWithoutCredentials()
}
