package gateway

import (
	"bufio"
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

// shortPlaylistBytes are room for a playlist of one segment.
const shortPlaylistBytes = 8 << 10

var segmentDuration = regexp.MustCompile(`#EXTINF:\s*([\d.]+,)`)

// hastenReloading edits a live playlist of one segment where it lies in the buffer.
//
// FFmpeg loads a playlist again a little later than its last segment lasts, and so would now and then miss the next.
// Told half the duration, it looks twice as often.
func hastenReloading(a *answer, from *bufio.Reader) error {
	length, _ := strconv.Atoi(a.get("Content-Length"))
	isChunked := a.get("Transfer-Encoding") != ""
	if a.status/100 != 2 || !isChunked && (length <= 0 || length > shortPlaylistBytes) {
		return nil
	}
	body, err := from.Peek(1)
	if err != nil {
		return err
	}
	if !isChunked && body[0] == '#' {
		_, _ = from.Peek(length) // FFmpeg notices if it is cut short
	}
	body, _ = from.Peek(from.Buffered())
	if isChunked && bytes.HasSuffix(body, []byte("\n0\r\n\r\n")) || !isChunked && len(body) == length {
		halveLoneDuration(body)
	}
	return nil
}

func halveLoneDuration(body []byte) {
	const chunkHeadBytes = 16
	isPlaylist := bytes.Contains(body[:min(len(body), chunkHeadBytes)], []byte("#EXTM3U"))
	if !isPlaylist || bytes.Contains(body, []byte("ENDLIST")) {
		return
	}
	durations := segmentDuration.FindAllSubmatch(body, 2)
	if len(durations) != 1 {
		return
	}
	field := durations[0][1] // with its comma, which FFmpeg does not need, so that 1 has room to become .5
	if seconds, err := strconv.ParseFloat(string(field[:len(field)-1]), 64); err == nil {
		copy(field, strings.TrimPrefix(strconv.FormatFloat(seconds/2, 'f', len(field), 64), "0"))
	}
}
