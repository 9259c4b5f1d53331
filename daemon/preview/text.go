package preview

import (
	"image"
	"image/color"
	"strings"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/math/fixed"
)

const (
	maxLines    = 3
	maxTextSize = 48
	ellipsis    = "…"
)

// label writes text above a pixel, or as near to that as the cell has room. It grows with the cell.
func (c canvas) label(text string, at image.Point, ink color.RGBA) {
	text = tidy(text)
	p := penFor(text, min(max(c.Rect.Dx()/42, bitmapSize), maxTextSize))
	room := min(max(c.Rect.Dy()/3/p.height(), 1), maxLines) // more lines would hide a small picture
	lines := p.wrap(p.markGaps(text), c.Rect.Dx()-2*stroke*p.zoom, room)
	tag := p.write(lines, ink)
	size := tag.Rect.Size().Mul(p.zoom)
	at.X = max(min(at.X, c.Rect.Max.X-size.X), c.Rect.Min.X)
	at.Y = max(min(at.Y, c.Rect.Max.Y)-size.Y, c.Rect.Min.Y)
	draw.NearestNeighbor.Scale(c.RGBA, image.Rectangle{at, at.Add(size)}, tag, tag.Rect, draw.Src, nil)
}

// wrap breaks text into at most so many lines of a width, at spaces where it can. An ellipsis stands for the rest.
func (p pen) wrap(text string, width, most int) (lines []string) {
	for text != "" && p.width(text) > width {
		if len(lines) == most-1 {
			return append(lines, p.fitting(text, width-p.width(ellipsis))+ellipsis)
		}
		line := p.fitting(text, width)
		if space := strings.LastIndexByte(text[:len(line)+1], ' '); space > 0 {
			line = text[:space]
		}
		lines, text = append(lines, line), strings.TrimSpace(text[len(line):])
	}
	return append(lines, text)
}

// fitting returns the start of a text that is too wide.
func (p pen) fitting(text string, width int) string {
	var taken fixed.Int26_6
	for i, r := range text {
		advance, _ := p.GlyphAdvance(r)
		taken += advance
		if taken.Ceil()*p.zoom > width {
			return text[:i]
		}
	}
	return ""
}

// write returns the lines in black on a ground, before the zoom.
func (p pen) write(lines []string, ground color.RGBA) *image.RGBA {
	width, height := 0, p.height()/p.zoom
	for _, line := range lines {
		width = max(width, p.width(line)/p.zoom)
	}
	tag := image.NewRGBA(image.Rect(0, 0, width+2*stroke, len(lines)*height))
	draw.Draw(tag, tag.Rect, image.NewUniform(ground), image.Point{}, draw.Src)
	for i, line := range lines {
		start := fixed.P(stroke, i*height+p.Metrics().Ascent.Ceil())
		drawer := font.Drawer{Dst: tag, Src: image.Black, Face: p, Dot: start}
		drawer.DrawString(shaped(line))
	}
	return tag
}
