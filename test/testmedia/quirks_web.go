package testmedia

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/jpeg"
	"slices"
	"strings"
)

// Dialect is how a WebCamera words its MJPEG.
type Dialect struct {
	Path        string
	Chunked     bool   // and not HTTP/1.0
	ContentType string // of the answer, which has none if this is empty
	Boundary    string // the line before each part, likewise
	// BoundaryLast puts it after each part, so that there is none before the first.
	BoundaryLast bool
	PartType     string // a whole line, likewise
	PartLength   string // the same, with a verb for the number
	LengthError  int
	Newline      string
	Bare         bool     // there is nothing but the pictures
	Extra        []string // a type and a content, for a part before each picture

	Thumbnail, NoTables, NoEnd bool
	Trailer                    string
}

// WebQuirk is one way in which cameras depart from the usual MJPEG.
type WebQuirk struct {
	Name  string
	Apply func(*Dialect)
}

const multipartType = "multipart/x-mixed-replace"

// WebQuirks can all be combined.
var WebQuirks = []WebQuirk{
	{"no first boundary", func(d *Dialect) { d.BoundaryLast = true }},
	{"quoted boundary", func(d *Dialect) { d.ContentType = multipartType + `;boundary="frame"` }},
	{"dashes in the stated boundary", func(d *Dialect) { d.ContentType = multipartType + "; boundary=--frame" }},
	{"boundary without dashes", func(d *Dialect) { d.Boundary = "frame" }},
	{"wrong boundary", func(d *Dialect) { d.ContentType = multipartType + "; boundary=other" }},
	{"boundary not stated", func(d *Dialect) { d.ContentType = multipartType }},
	{"no boundaries", func(d *Dialect) { d.Boundary = "" }},
	{"answer with no type", func(d *Dialect) { d.ContentType = "" }},
	{"answer typed as a picture", func(d *Dialect) { d.ContentType = "image/jpeg" }},
	{"no length", func(d *Dialect) { d.PartLength = "" }},
	{"length too small", func(d *Dialect) { d.LengthError = -40 }},
	{"length too large", func(d *Dialect) { d.LengthError = 300 }},
	{"oddly spelt length", func(d *Dialect) { d.PartLength = "content-LENGTH :%08d " }},
	{"no part type", func(d *Dialect) { d.PartType = "" }},
	{"wrong part type", func(d *Dialect) { d.PartType = "Content-Type: text/plain" }},
	{"oddly spelt part type", func(d *Dialect) { d.PartType = "content-type:image/JPG" }},
	{"bare LF", func(d *Dialect) { d.Newline = "\n" }},
	{"HTTP/1.0", func(d *Dialect) { d.Chunked = false }},
	{"bare pictures", func(d *Dialect) { d.Bare, d.ContentType = true, "video/x-motion-jpeg" }},
	{"text parts", func(d *Dialect) { d.Extra = []string{"text/plain", "motion=0"} }},
	{"sound parts", func(d *Dialect) { d.Extra = []string{"audio/basic", "\x7f\xff\xd8\xff\x7e\xff\xd9\x00\xff"} }},
	{"EXIF thumbnail", func(d *Dialect) { d.Thumbnail = true }},
	{"no Huffman tables", func(d *Dialect) { d.NoTables = true }},
	{"trailing bytes", func(d *Dialect) { d.Trailer = "\x00\x00\xff\xff\x00pad\xff" }},
	{"URL with .jpg", func(d *Dialect) { d.Path = "/cam.cgi?name=video.jpg" }},
	{"URL with .cgi", func(d *Dialect) { d.Path = "/video.cgi" }},
}

// NewDialect returns the usual one, changed by the quirks.
func NewDialect(quirks ...WebQuirk) *Dialect {
	d := &Dialect{
		Path: "/video.jpg", Chunked: true, ContentType: multipartType + "; boundary=frame", Boundary: "--frame",
		PartType: "Content-Type: image/jpeg", PartLength: "Content-Length: %d", Newline: "\r\n",
	}
	for _, quirk := range quirks {
		quirk.Apply(d)
	}
	return d
}

// Head returns that of the answer.
func (d *Dialect) Head() string {
	head := "HTTP/1.0 200 OK\r\n"
	if d.Chunked {
		head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
	}
	if d.ContentType != "" {
		head += "Content-Type: " + d.ContentType + "\r\n"
	}
	return strings.ReplaceAll(head+"\r\n", "\r\n", d.Newline)
}

// Frame returns all that is sent for a picture, less any chunking.
func (d *Dialect) Frame(picture []byte) []byte {
	content := string(d.edit(picture)) + d.Trailer
	if d.Bare {
		return []byte(content)
	}
	var extra string
	if d.Extra != nil {
		extra = d.part("Content-Type: "+d.Extra[0], d.Extra[1])
	}
	return []byte(extra + d.part(d.PartType, content))
}

func (d *Dialect) part(typeLine, content string) string {
	line := func(text string) string {
		if text == "" {
			return ""
		}
		return text + d.Newline
	}
	part := line(typeLine)
	if d.PartLength != "" {
		part += line(fmt.Sprintf(d.PartLength, max(len(content)+d.LengthError, 1)))
	}
	part += d.Newline + content + d.Newline
	if d.BoundaryLast {
		return part + line(d.Boundary)
	}
	return line(d.Boundary) + part
}

// edit changes none of a picture's pixels.
func (d *Dialect) edit(picture []byte) []byte {
	if d.NoTables {
		picture = withoutUsualTables(picture)
	}
	if d.Thumbnail && len(picture) > 2 {
		exif := slices.Concat([]byte("Exif\x00\x00II*\x00\x08\x00\x00\x00\x00\x00\x00\x00\x00\x00"), smallJPEG())
		marker := binary.BigEndian.AppendUint16([]byte{0xff, 0xe1}, uint16(len(exif)+2))
		picture = slices.Concat(picture[:2], marker, exif, picture[2:])
	}
	if d.NoEnd {
		picture = bytes.TrimSuffix(picture, []byte{0xff, 0xd9})
	}
	return picture
}

// smallJPEG has the standard's Huffman tables.
func smallJPEG() []byte {
	var small bytes.Buffer
	_ = jpeg.Encode(&small, image.NewRGBA(image.Rect(0, 0, 16, 16)), nil)
	return small.Bytes()
}

// withoutUsualTables leaves tables that are the picture's own, which no decoder could do without.
func withoutUsualTables(picture []byte) []byte {
	const tables, scan, usualBytes = 0xc4, 0xda, 420
	for at := 2; at+4 <= len(picture) && picture[at+1] != scan; {
		end := at + 2 + int(binary.BigEndian.Uint16(picture[at+2:]))
		if picture[at+1] == tables && end-at == usualBytes && end <= len(picture) {
			return slices.Concat(picture[:at], picture[end:])
		}
		at = end
	}
	return picture
}
