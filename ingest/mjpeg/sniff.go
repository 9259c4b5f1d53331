package mjpeg

import (
	"bytes"
	"slices"
)

// Form is how an answer begins.
type Form int

// The values of Form.
const (
	Undecided Form = iota // more must come
	Other
	Bare      // with a picture
	Multipart // with lines of text, and then a picture
)

// Sniff takes the first bytes of an answer.
func Sniff(head []byte) Form {
	text := slices.IndexFunc(head, func(b byte) bool { return b > '~' || b < ' ' && b != '\r' && b != '\n' && b != '\t' })
	switch {
	case bytes.HasPrefix(head, []byte("#")), bytes.HasPrefix(head, []byte("<")): // a playlist or a manifest
		return Other
	case text < 0:
		return Undecided
	case text > 0 && head[text-1] != '\n':
		return Other
	case len(head)-text < len(start) && bytes.HasPrefix(start, head[text:]):
		return Undecided
	case !bytes.HasPrefix(head[text:], start):
		return Other
	case text == 0:
		return Bare
	default:
		return Multipart
	}
}
