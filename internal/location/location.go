// Package location tells what kind of source a path or URL names, and shows it without its secrets.
package location

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Kind is how a source is reached.
type Kind int

// The kinds of source.
const (
	File      Kind = iota
	Generated      // an FFmpeg filter graph
	Camera         // a Video4Linux device
	RTSP
	Web     // a file or a live stream: only the server's answer tells which
	Network // any other protocol of FFmpeg's, always live
)

// Location is a parsed source.
type Location struct {
	Kind Kind
	Path string   // of a File or Camera, or the graph if Generated
	URL  *url.URL // of the others
}

var (
	scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)
	camera = regexp.MustCompile(`^/dev/(video\d+$|v4l/)`)
	// A login that holds / ? or # parses, but as a host and a port.
	brokenLogin = regexp.MustCompile(`(?s)^[^:]*://([^/?#]*:[^/?#]*[/?#]|[^/?#]*[/?#].*:).*@`)
)

// Parse reads a source as the user wrote it. Its errors never repeat the text, which may hold a password.
func Parse(source string) (Location, error) {
	if graph, generated := strings.CutPrefix(source, "lavfi:"); generated {
		return Location{Kind: Generated, Path: graph}, nil
	}
	switch trimmed := strings.TrimSpace(source); {
	case trimmed == "":
		return Location{}, errors.New("the source is empty; write a path or a URL")
	case scheme.MatchString(trimmed):
		return parseURL(trimmed)
	case camera.MatchString(source):
		return Location{Kind: Camera, Path: source}, nil
	default:
		return Location{Kind: File, Path: source}, nil
	}
}

func parseURL(source string) (Location, error) {
	parsed, err := url.Parse(source)
	if err == nil && parsed.Scheme == "file" {
		return Location{Kind: File, Path: parsed.Host + parsed.Path}, nil
	}
	if err != nil || parsed.Host == "" || brokenLogin.MatchString(source) {
		return Location{}, errors.New("the source is not a valid URL; if its password holds / ? # % or a space, " +
			"move it to the username and password keys, and write any other @ as %40")
	}
	// Left raw, these would end the URL in a request, and in the eyes of Redact.
	parsed.RawQuery = strings.NewReplacer(" ", "%20", `"`, "%22").Replace(parsed.RawQuery)
	kinds := map[string]Kind{"rtsp": RTSP, "rtsps": RTSP, "http": Web, "https": Web, "ftp": Web}
	kind, known := kinds[parsed.Scheme]
	if !known {
		kind = Network
	}
	return Location{Kind: kind, URL: parsed}, nil
}

// SeemsLive reports whether the source is live, as far as its name tells.
func (l Location) SeemsLive() bool {
	if l.Kind == Web {
		recordings := []string{".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mpg", ".jpg", ".jpeg", ".png"}
		return !slices.Contains(recordings, strings.ToLower(path.Ext(l.URL.Path)))
	}
	return l.Kind != File && l.Kind != Generated
}

// String is safe to log.
func (l Location) String() string {
	switch {
	case l.Kind == Generated:
		return "lavfi:" + HidePath(l.Path)
	case l.URL == nil:
		return HidePath(l.Path)
	case l.URL.RequestURI() == "/":
		return l.URL.Scheme + "://" + l.URL.Host
	default: // many servers take a token or a password in the path
		return l.URL.Scheme + "://" + l.URL.Host + "/" + hidden
	}
}
