package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// maxAnswerBytes of a head are looked at. The rest passes as if it were the body.
const maxAnswerBytes = 64 << 10

// answer is the head of one, whatever the form of its lines.
type answer struct {
	status  int // 0 if it has none
	lines   []string
	headers []header
}

// readAnswer returns what has come before an error too.
func readAnswer(from *bufio.Reader) (*answer, error) {
	a := &answer{}
	var err error
	for size, isWhole := 0, false; !isWhole && err == nil && size < maxAnswerBytes; {
		var line []byte
		line, err = from.ReadSlice('\n')
		a.lines = append(a.lines, string(line))
		size, isWhole = size+len(line), len(bytes.TrimRight(line, "\r\n")) == 0
	}
	if fields := strings.Fields(a.lines[0]); len(fields) > 1 {
		a.status, _ = strconv.Atoi(fields[1])
		// FFmpeg logs a refusal's words, which may quote the request, and knows no secret in a segment's path.
		if a.status >= http.StatusBadRequest && strings.HasSuffix(a.lines[0], "\n") {
			a.lines[0] = fmt.Sprintf("%s %d %s\r\n", fields[0], a.status, http.StatusText(a.status))
		}
	}
	a.headers = parseHeaders(strings.Join(a.lines[1:], ""))
	if errors.Is(err, bufio.ErrBufferFull) {
		err = nil
	}
	return a, err
}

func (a *answer) get(name string) string { return cmp.Or(valuesOf(a.headers, name)...) }

// omit keeps a header from FFmpeg.
func (a *answer) omit(name string) {
	a.lines = slices.DeleteFunc(a.lines, func(line string) bool {
		before, _, _ := strings.Cut(line, ":")
		return strings.EqualFold(strings.TrimSpace(before), name) && strings.HasSuffix(line, "\n")
	})
}

// Origin is what an answer's headers tell of where its body comes from.
type Origin int

// The values of Origin.
const (
	Unknown   Origin = iota
	Stored           // it is a file on the server
	Replaced         // it is a file that may be another at each request
	Generated        // it is made for each request
)

// Origin is that of the last answer.
func (s *Session) Origin() Origin {
	a := s.lastAnswer.Load()
	if a == nil {
		return Unknown
	}
	caching := strings.ToLower(strings.Join(valuesOf(a.headers, "Cache-Control"), ",") + "," + a.get("Pragma"))
	says := func(words string) bool { return strings.Contains(caching, words) }
	isFleeting := says("no-store") || a.get("Refresh") != ""
	isUncached := says("no-cache") || says("max-age=0") // as many file servers say too
	hasVersion := a.get("ETag")+a.get("Last-Modified")+a.get("Content-Range") != ""
	switch {
	case hasVersion && isFleeting:
		return Replaced
	case hasVersion:
		return Stored
	case isFleeting, isUncached:
		return Generated
	case says("max-age="):
		return Stored
	default:
		return Unknown
	}
}

// IsMultipart reports whether the last answer says that it is a stream of pictures.
func (s *Session) IsMultipart() bool {
	a := s.lastAnswer.Load()
	return a != nil && strings.HasPrefix(strings.ToLower(a.get("Content-Type")), "multipart/")
}
