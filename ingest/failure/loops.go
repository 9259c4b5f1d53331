package failure

// MaxRedirects is FFmpeg's own limit, at which it names no cause.
const MaxRedirects = 8

// The failures of a source that leads round in circles, which a quick retry would only repeat.
var (
	ErrRedirectLoop = New(OverLimit, "the server redirects in a loop, or more than %d times; "+
		"check the URL, and whether it wants a login by a web page", MaxRedirects)
	ErrPlaylistLoop = New(OverLimit, "the playlist names itself, or leads to more playlists than any stream needs")
	ErrNotSegment   = New(OverLimit, "the playlist names itself, or something else that is no video, as a segment")
)
