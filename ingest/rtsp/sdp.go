package rtsp

import (
	"slices"
	"strings"
)

// sdp is a camera's description of its tracks. Nothing in it is refused, so a bad line spoils only what needs it.
type sdp struct {
	attributes
	tracks []*track
}

// track is a media section.
type track struct {
	attributes
	kind, protocol string // in lower case
	payloadTypes   []int
}

// attributes has the values of a= lines by their names in lower case.
type attributes map[string][]string

func (a attributes) get(name string) string {
	if values := a[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// byType splits the values of an attribute that start with a payload type, and lists the types in their order.
func (a attributes) byType(name string) (values map[int]string, types []int) {
	values = map[int]string{}
	for _, value := range a[name] {
		payloadType, rest := leadingNumber(value), strings.TrimSpace(strings.TrimLeft(value, "0123456789"))
		if _, isKnown := values[payloadType]; !isKnown && payloadType <= maxPayloadType {
			values[payloadType], types = rest, append(types, payloadType)
		}
	}
	return values, types
}

func parseSDP(text string) *sdp {
	description := &sdp{attributes: attributes{}}
	current := description.attributes
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' || r == 0 }) {
		letter, value, _ := strings.Cut(line, "=")
		switch strings.ToLower(strings.TrimSpace(letter)) {
		case "m":
			t := parseMediaLine(value)
			description.tracks, current = append(description.tracks, t), t.attributes
		case "a":
			name, value, _ := strings.Cut(value, ":")
			name = strings.ToLower(strings.TrimSpace(name))
			current[name] = append(current[name], strings.TrimSpace(value))
		}
	}
	return description
}

// parseMediaLine takes one such as video 0 RTP/AVP 96 97.
func parseMediaLine(line string) *track {
	t := &track{attributes: attributes{}}
	for i, field := range strings.Fields(strings.ToLower(line)) {
		number := leadingNumber(field)
		switch isNumber := field[0] >= '0' && field[0] <= '9'; {
		case i == 0:
			t.kind = field
		case !isNumber && t.protocol == "":
			t.protocol = field
		case isNumber && t.protocol != "" && number <= maxPayloadType && !slices.Contains(t.payloadTypes, number):
			t.payloadTypes = append(t.payloadTypes, number)
		}
	}
	return t
}
