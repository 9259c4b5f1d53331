package location

import "regexp"

// A URL that lacks its scheme or a slash reads as a path.
var mistypedURL = regexp.MustCompile(
	`(?is)\b(rtsps?|https?|rtmps?)(:|//)|:.*@|:\d+/|(\?|=.*&).*=|(^|/)(\d+\.){3}\d+(:\d+$|/|$)`)

// mistakes are sources that read as paths but were meant as something else. The config's folder may come before each.
var mistakes = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`!\s*appsink\b`), "streamd reads no GStreamer pipeline, so write only its URL or device"},
	{regexp.MustCompile(`(^|/)\d$`), "a local camera is written as its device, such as /dev/video0 for OpenCV's 0"},
	{mistypedURL, "a URL starts like rtsp://"},
}

// Advice says what to write in place of a path that does not exist, if it was most likely not meant as one.
func Advice(path string) string {
	for _, mistake := range mistakes {
		if mistake.pattern.MatchString(path) {
			return mistake.advice
		}
	}
	return ""
}
