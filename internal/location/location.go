// Package location tells what kind of source a path or URL names, and shows it without its secrets.
package location

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/secret"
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

	isFileName bool // as it was written
}

var (
	scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)
	camera = regexp.MustCompile(`^/dev/(video\d+$|v4l/)`)
	// A login that holds / ? or # parses, but as a host and a port.
	brokenLogin = regexp.MustCompile(`(?s)^[^:]*://([^/?#]*:[^/?#]*[/?#]|[^/?#]*[/?#].*:).*@`)
	// A plain filter graph has no room for a URL or another key's line.
	plainGraph = regexp.MustCompile(`^([\w=:,.;\[\]-]|\d/\d)*$`)
	filterName = regexp.MustCompile(`^\w*`)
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
		return Location{Kind: File, Path: source, isFileName: secret.IsFileName(source)}, nil
	}
}

func parseURL(source string) (Location, error) {
	parsed, err := url.Parse(source)
	if err == nil && parsed.Scheme == "file" {
		return Location{Kind: File, Path: parsed.Host + parsed.Path}, nil
	}
	if err != nil || parsed.Host == "" || !secret.IsAddress(parsed.Host) || brokenLogin.MatchString(source) {
		return Location{}, errors.New("the source is not a valid URL; a login ends in @, and a port is a number; " +
			"if its password holds / ? # % or a space, write those as %2F %3F %23 %25 %20 " +
			"or move it to the username and password keys, and write any other @ as %40")
	}
	// Left raw, these would end the URL in a request, and in the eyes of secret.Hide.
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

// String is safe to log: it has only what is known to be a path, a scheme or a host.
func (l Location) String() string {
	switch {
	case l.Kind == Generated && plainGraph.MatchString(l.Path):
		return "lavfi:" + l.Path
	case l.Kind == Generated:
		return "lavfi:" + filterName.FindString(l.Path) + secret.Mask
	case l.Kind == Camera && !strings.ContainsAny(l.Path, " \n"), l.isFileName:
		return l.Path
	case l.URL == nil:
		return secret.Path(l.Path)
	case l.URL.RequestURI() == "/":
		return l.URL.Scheme + "://" + secret.Address(l.URL.Host)
	default: // many servers take a token or a password in the path
		return l.URL.Scheme + "://" + secret.Address(l.URL.Host) + "/" + secret.Mask
	}
}

// Scrubber returns secret.Hide for what a library or a server says, which may quote any part of the URL, or of more.
func (l Location) Scrubber(more ...string) func(string) string {
	known := slices.Clone(more)
	if u := l.URL; u != nil {
		password, _ := u.User.Password()
		query, _ := url.QueryUnescape(u.RawQuery)
		known = append(known, u.User.String(), u.User.Username(), password, u.Path, u.EscapedPath(), u.RawQuery, query)
		switch shown := secret.Address(u.Host); {
		case shown == secret.Mask:
			known = append(known, u.Host)
		case shown != u.Host:
			known = append(known, u.Port())
		}
	}
	if l.Kind == Generated && !plainGraph.MatchString(l.Path) {
		known = append(known, l.Path)
	}
	return func(text string) string { return secret.Hide(text, known...) }
}
