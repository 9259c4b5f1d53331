package testmedia

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
)

// Request is what a client asks of an OddCamera.
type Request struct {
	Method, URL string
	Header      textproto.MIMEHeader
}

// readRequest skips interleaved packets, bodies, and the client's own answers.
func readRequest(reader *bufio.Reader) (*Request, error) {
	for {
		start, err := reader.Peek(4)
		if err != nil {
			return nil, err
		}
		if start[0] == '$' {
			_, _ = reader.Discard(4 + int(binary.BigEndian.Uint16(start[2:])))
			continue
		}
		text := textproto.NewReader(reader)
		line, err := text.ReadLine()
		if err != nil {
			return nil, err
		}
		r := &Request{}
		if r.Header, err = text.ReadMIMEHeader(); err != nil {
			return nil, err
		}
		length, _ := strconv.Atoi(r.Header.Get("Content-Length"))
		_, _ = reader.Discard(length)
		r.Method, line, _ = strings.Cut(line, " ")
		r.URL = strings.TrimSuffix(line, " RTSP/1.0")
		if !strings.HasPrefix(r.Method, "RTSP/") {
			return r, nil
		}
	}
}

// Answer is what an OddCamera replies.
type Answer struct {
	Status int
	Reason string
	Header []string // whole lines, such as "CSeq: 2"; Content-Length is added for a body, unless it is here
	Body   string
}

func isHeader(line, name string) bool {
	return strings.HasPrefix(strings.ToLower(line), strings.ToLower(name)+":")
}

// Get returns the first value of a header.
func (a *Answer) Get(name string) string {
	for _, line := range a.Header {
		if isHeader(line, name) {
			return strings.TrimSpace(line[len(name)+1:])
		}
	}
	return ""
}

// Delete removes a header.
func (a *Answer) Delete(name string) {
	a.Header = slices.DeleteFunc(a.Header, func(line string) bool { return isHeader(line, name) })
}

// Set adds or replaces a header.
func (a *Answer) Set(name, value string) {
	a.Delete(name)
	a.Header = append(a.Header, name+": "+value)
}

// Refuse makes the answer an error, with no header but CSeq.
func (a *Answer) Refuse(status int, reason string) {
	a.Status, a.Reason, a.Body = status, reason, ""
	a.Header = slices.DeleteFunc(a.Header, func(line string) bool { return !isHeader(line, "CSeq") })
}

func (a *Answer) marshal() []byte {
	if a.Body != "" && a.Get("Content-Length") == "" {
		a.Set("Content-Length", strconv.Itoa(len(a.Body)))
	}
	text := fmt.Appendf(nil, "RTSP/1.0 %d %s\r\n", a.Status, a.Reason)
	for _, line := range a.Header {
		text = append(text, line+"\r\n"...)
	}
	return append(text, "\r\n"+a.Body...)
}
