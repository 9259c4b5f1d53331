package natsconn

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
)

// maxLine is more than any line of the protocol that matters here. The rest of a longer one is not kept.
const maxLine = 64 << 10

// socket fails in place of passing on an error that would end its connection for good.
type socket struct {
	net.Conn
	reader  io.Reader
	writer  io.Writer
	unread  []byte
	frames  *frames // of a WebSocket
	scanner scanner
}

func (s *socket) Write(data []byte) (int, error) { return s.writer.Write(data) }

func (s *socket) Read(into []byte) (n int, err error) {
	if s.scanner.fatal != nil {
		return 0, s.scanner.fatal
	}
	if len(s.unread) > 0 {
		n = copy(into, s.unread)
		s.unread = s.unread[n:]
	} else {
		n, err = s.reader.Read(into)
	}
	if s.frames != nil {
		n = s.frames.scan(into[:n], s.scanner.scan)
	} else {
		n = s.scanner.scan(into[:n])
	}
	if n > 0 {
		return n, nil // the next read has the error too, and nats.go drops what comes with one
	}
	return 0, cmp.Or(s.scanner.fatal, err)
}

// scanner follows what a server sends: lines, some of which announce a payload.
type scanner struct {
	onRefusal func(text string)
	line      []byte
	payload   int  // how many bytes of one are still to come
	loggedIn  bool // until then, an error only ends the attempt, and nats.go tells it best
	fatal     error
}

// scan returns how many of the next bytes may be passed on. It holds back the end of a fatal error's line.
func (s *scanner) scan(data []byte) int {
	for at := 0; at < len(data); {
		if s.payload > 0 {
			skipped := min(s.payload, len(data)-at)
			s.payload -= skipped
			at += skipped
			continue
		}
		part, _, isWhole := bytes.Cut(data[at:], []byte("\n"))
		s.line = append(s.line, part[:min(len(part), maxLine-len(s.line))]...)
		at += len(part)
		if !isWhole {
			break
		}
		s.take(bytes.TrimSpace(s.line))
		s.line = s.line[:0]
		if s.fatal != nil {
			return at
		}
		at++
	}
	return len(data)
}

func (s *scanner) take(line []byte) {
	operation, rest, _ := bytes.Cut(line, []byte(" "))
	switch string(operation) {
	case "MSG", "HMSG":
		size, _ := strconv.ParseUint(string(rest[bytes.LastIndexByte(rest, ' ')+1:]), 10, 31)
		s.payload = int(size) // the end of the line after it reads as an empty line
	case "PONG":
		s.loggedIn = true
	case "-ERR":
		text := strings.Trim(string(rest), "' ")
		switch lower := strings.ToLower(text); {
		case strings.HasPrefix(lower, "permissions violation"):
			s.onRefusal(text)
		case s.loggedIn && !strings.HasPrefix(lower, "maximum subscriptions exceeded"):
			s.fatal = errors.New("the server says: " + text)
		}
	}
}
