package rtsp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/ingest/failure"
)

const (
	maxHeadBytes = 64 << 10
	maxBodyBytes = 128 << 10
	maxJunkBytes = 256 << 10 // between two messages
	readBytes    = 32 << 10  // most frames then take one system call
	maxChannel   = 31        // of a track that we have not asked for
)

var (
	errLongMessage = failure.New(failure.Unsupported,
		"the answer is not RTSP that we can use: it is over the limit of 64 KiB of headers or 128 KiB of body")
	errJunk = failure.New(failure.Unsupported, "the answer is not RTSP that we can use; check the port")

	statusLine  = regexp.MustCompile(`^RTSP/\d\.\d[ \t]+(\d{3})`)
	requestLine = regexp.MustCompile(`^([A-Z_]{4,16}) \S+ RTSP/\d\.\d`)
)

// message is an answer, a request of the camera's, or an interleaved packet.
type message struct {
	status  int                 // of an answer
	method  string              // of a request
	channel int                 // of a packet
	header  map[string][]string // by names in lower case; nil for a packet
	body    []byte
}

func (m *message) get(name string) string {
	if values := m.header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// messageReader splits what a camera sends, and passes over whatever lies between the messages.
type messageReader struct {
	*bufio.Reader
	amidVideo bool
	channels  [2]int // those agreed for RTP and RTCP
	buffer    []byte // of the last packet, which the next overwrites
}

func (r *messageReader) next() (message, error) {
	for skipped := range maxJunkBytes {
		start, err := r.Peek(4)
		if err != nil {
			return message{}, err
		}
		switch first := start[0]; {
		case first == '$' && r.atPacket(skipped > 0):
			return r.packet()
		case first >= 'A' && first <= 'Z':
			if m, found := r.firstLine(); found {
				err = r.rest(&m)
				return m, err
			}
			if start, _ = r.Peek(4); !r.amidVideo && bytes.EqualFold(start, []byte("CSeq")) {
				return message{}, errJunk // an answer with a broken first line, after which none will come
			}
		}
		_, _ = r.Discard(1)
	}
	return message{}, errJunk
}

// atPacket wants more proof amid junk, where a false start would swallow the packets that follow.
func (r *messageReader) atPacket(amidJunk bool) bool {
	start, _ := r.Peek(4)
	channel, length := int(start[1]), binary.BigEndian.Uint16(start[2:])
	isAgreed := channel == r.channels[0] || channel == r.channels[1]
	if !isAgreed && channel > maxChannel {
		return false
	}
	if isAgreed && !amidJunk {
		return true
	}
	if length < 8 {
		return false
	}
	start, err := r.Peek(5)
	return err == nil && start[4]>>6 == rtpVersion
}

func (r *messageReader) packet() (message, error) {
	start, _ := r.Peek(4)
	length := int(binary.BigEndian.Uint16(start[2:]))
	r.buffer = slices.Grow(r.buffer[:0], length)
	m := message{channel: int(start[1]), body: r.buffer[:length]}
	_, _ = r.Discard(4)
	_, err := io.ReadFull(r, m.body)
	return m, err
}

// firstLine consumes nothing. It waits for more only while what has come is text.
func (r *messageReader) firstLine() (m message, found bool) {
	const longest = 512
	var line []byte
	for len(line) < longest && (len(line) == 0 || line[len(line)-1] >= ' ' || line[len(line)-1] == '\t') {
		var err error
		if line, err = r.Peek(len(line) + 1); err != nil {
			return m, false
		}
	}
	if match := statusLine.FindSubmatch(line); match != nil {
		m.status, _ = strconv.Atoi(string(match[1]))
		return m, true
	}
	if match := requestLine.FindSubmatch(line); match != nil {
		return message{method: string(match[1])}, true
	}
	return m, false
}

// rest reads the headers and the body. A line may end in LF alone, or go on in the next.
func (r *messageReader) rest(m *message) error {
	head, err := r.head()
	if err != nil {
		return err
	}
	m.header = map[string][]string{}
	var last []string
	for line := range strings.Lines(head) {
		name, value, _ := strings.Cut(line, ":")
		isIndented := line[0] == ' ' || line[0] == '\t'
		if isIndented && len(last) > 0 && (value == "" || strings.Contains(name, "=")) {
			last[len(last)-1] += " " + strings.TrimSpace(line)
			continue
		}
		name = strings.ToLower(strings.TrimSpace(name))
		m.header[name] = append(m.header[name], strings.TrimSpace(value))
		last = m.header[name]
	}
	length := leadingNumber(m.get("content-length"))
	if length > maxBodyBytes {
		return errLongMessage
	}
	m.body = make([]byte, length)
	_, err = io.ReadFull(r, m.body)
	return err
}

// head returns the lines between the first and an empty one.
func (r *messageReader) head() (string, error) {
	var head []byte
	for !bytes.HasSuffix(head, []byte("\n\n")) && !bytes.HasSuffix(head, []byte("\n\r\n")) {
		line, err := r.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
		if head = append(head, line...); len(head) > maxHeadBytes {
			return "", errLongMessage
		}
	}
	_, lines, _ := strings.Cut(string(head), "\n")
	return lines, nil
}

// leadingNumber is 0 for a text that starts with no digit, and at most 2³¹-1.
func leadingNumber(text string) int {
	text = strings.TrimSpace(text)
	digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
	number, _ := strconv.ParseInt(text[:digits], 10, 32)
	return int(number)
}

// parameters splits a list such as a=1; b=2. The names are in lower case, and the first of a name counts.
func parameters(list string) map[string]string {
	all := map[string]string{}
	for item := range strings.SplitSeq(list, ";") {
		name, value, _ := strings.Cut(item, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		if _, isKnown := all[name]; !isKnown {
			all[name] = strings.Trim(value, " \t\"")
		}
	}
	return all
}
