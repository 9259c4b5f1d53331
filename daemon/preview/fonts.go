package preview

import (
	"image"
	"math"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/hajimehoshi/bitmapfont/v3"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// bitmapSize is the size of the bitmap font, and the smallest at which the other can be read.
const bitmapSize = 12

var outlineFont = sync.OnceValue(func() *opentype.Font {
	parsed, _ := opentype.Parse(gomedium.TTF) // the file is built in
	return parsed
})

// pen is a font at one size. A bitmap font is enlarged by a whole zoom.
type pen struct {
	font.Face
	zoom int
}

// penFor returns the smooth font for Latin, Greek and Cyrillic text, and the bitmap font for any other.
func penFor(text string, size int) pen {
	smooth, _ := opentype.NewFace(outlineFont(), &opentype.FaceOptions{Size: float64(size), DPI: 72}) // it cannot fail
	if p := (pen{smooth, 1}); p.covers(text) {
		return p
	}
	return pen{bitmapfont.FaceSC, int(math.Round(float64(size) / bitmapSize))}
}

func (p pen) width(text string) int { return font.MeasureString(p, text).Ceil() * p.zoom }

func (p pen) height() int { return (p.Metrics().Ascent.Ceil() + p.Metrics().Descent.Ceil()) * p.zoom }

// tidy puts text on one line, and joins accents to their letters.
func tidy(text string) string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return norm.NFC.String(strings.Join(strings.FieldsFunc(text, isGap), " "))
}

var rightToLeft = regexp.MustCompile(`[\p{Arabic}\p{Hebrew}]( ?[\p{Arabic}\p{Hebrew}\p{Mn}])*`)

// shaped joins Arabic letters, and turns words that are read from the right into the order in which they are drawn.
func shaped(line string) string {
	return rightToLeft.ReplaceAllStringFunc(line, func(words string) string {
		return bitmapfont.PresentationForms(words, bitmapfont.DirectionRightToLeft, language.Und)
	})
}

func canDraw(text string) bool {
	text = tidy(text)
	return penFor(text, bitmapSize).covers(text)
}

// markGaps puts a question mark for each letter that the font lacks.
func (p pen) markGaps(text string) string {
	return strings.Map(func(r rune) rune {
		if p.hasGlyph(r) {
			return r
		}
		return '?'
	}, text)
}

func (p pen) covers(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !p.hasGlyph(r) })
}

func (p pen) hasGlyph(r rune) bool {
	_, found := p.GlyphAdvance(r)
	if !found || p.Face != bitmapfont.FaceSC || !unicode.IsGraphic(r) || unicode.IsSpace(r) {
		return found
	}
	// The bitmap font has a blank for each letter that it lacks.
	area, mask, corner, _, _ := p.Glyph(fixed.Point26_6{}, r)
	for i := range area.Dx() * area.Dy() {
		at := corner.Add(image.Pt(i%area.Dx(), i/area.Dx()))
		if _, _, _, alpha := mask.At(at.X, at.Y).RGBA(); alpha > 0 {
			return true
		}
	}
	return false
}
