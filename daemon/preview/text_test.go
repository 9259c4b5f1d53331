package preview

import (
	"bytes"
	"image"
	"image/color"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/tensor"
)

func drawnWithName(t *testing.T, name string) []byte {
	t.Helper()
	m := snapshotOf(letterboxed)
	m.Names = []string{name}
	picture, err := Draw(m, View{Width: math.MaxInt})
	if err != nil {
		t.Fatal(err)
	}
	if m.Names[0] != name {
		t.Errorf("drawing changed the name %q to %q", name, m.Names[0])
	}
	return picture.Pix
}

// Letters that were drawn as one mark, or not at all, would give the same picture.
func TestEachLetterOfANameIsDrawnAsItself(t *testing.T) {
	seen := map[string]string{string(drawnWithName(t, "")): "no name"}
	for _, name := range []string{
		"Fußgänger", "Fußgönger", "Fuügänger", "пешеход", "пешехож", "πεζός", "πεζόξ", "người", "ngưởi",
		"行人", "车人", "歩行者", "くるま", "보행자", "보행차", "سيارة", "شيارة", "אדם", "אדן", "?",
	} {
		picture := string(drawnWithName(t, name))
		if other, isSame := seen[picture]; isSame {
			t.Errorf("%q looks like %q", name, other)
		}
		seen[picture] = name
	}
}

func TestNamesThatReadTheSameLookTheSame(t *testing.T) {
	for name, same := range map[string]string{
		"Fußga\u0308nger": "Fußgänger", "red \n\x00car": "red car", "गाड़ी": "", "🚗": "",
	} {
		if !bytes.Equal(drawnWithName(t, name), drawnWithName(t, same)) {
			t.Errorf("%q does not look like %q", name, same)
		}
	}
}

func TestACropsClassThatCannotBeDrawnIsANumber(t *testing.T) {
	m := snapshotOf(letterboxed)
	m.Crops = map[string]tensor.CropNotes{"kind": {Names: [][]string{{"गाड़ी", "Käfer"}}}}
	if got := withDrawableNames(m).Crops["kind"].Names[0]; !slices.Equal(got, []string{"", "Käfer"}) {
		t.Errorf("the names are %q", got)
	}
	if m.Crops["kind"].Names[0][0] == "" {
		t.Error("the snapshot was changed")
	}
}

func inked(text string, size, at image.Point) (count int) {
	cell := image.NewRGBA(image.Rectangle{Max: size})
	newCanvas(cell, letterboxed, image.Point{}, 1).label(text, at, neutral)
	for i := range size.X * size.Y {
		if cell.RGBAAt(i%size.X, i/size.X) != (color.RGBA{}) {
			count++
		}
	}
	return count
}

func TestALabelIsWholeAtEveryEdge(t *testing.T) {
	for _, size := range []image.Point{{160, 90}, {640, 360}, {1280, 200}} {
		for _, text := range []string{"Fußgänger 0.91", "#12 грузовой автомобиль 0.87 цвет=красный", "行人 0.91"} {
			whole := inked(text, size, image.Pt(0, size.Y*2/3))
			for _, at := range []image.Point{{}, size, {-50, size.Y / 2}, {size.X - 3, 2}, size.Mul(3)} {
				if got := inked(text, size, at); got != whole || whole == 0 {
					t.Errorf("%q at %v of %v has %d of its %d pixels", text, at, size, got, whole)
				}
			}
		}
	}
}

func FuzzWrappingKeepsTheTextAndTheWidth(f *testing.F) {
	f.Add("#12 грузовой автомобиль 0.87", uint8(110))
	f.Add("Donaudampfschifffahrtsgesellschaft 0.91", uint8(90))
	f.Add("横断歩道を渡る歩行者 0.91", uint8(40))
	f.Add("a\u0301\u0301 \xff سيارة", uint8(0))
	f.Fuzz(func(t *testing.T, text string, width uint8) {
		inked(text, image.Pt(int(width), 50), image.Point{})
		p := penFor(tidy(text), bitmapSize)
		text = p.markGaps(tidy(text))
		lines := p.wrap(text, int(width), maxLines)
		for _, line := range lines {
			if p.width(line) > max(int(width), p.width(ellipsis)) {
				t.Errorf("%q is wider than %d", line, width)
			}
		}
		want, got := strings.ReplaceAll(text, " ", ""), strings.ReplaceAll(strings.Join(lines, ""), " ", "")
		start, isCut := strings.CutSuffix(got, ellipsis)
		isKept := got == want || isCut && strings.HasPrefix(want, start)
		if len(lines) > maxLines || !isKept {
			t.Errorf("%q became %q", text, lines)
		}
	})
}

func TestWordsFromTheRightKeepTheirPlaceInALabel(t *testing.T) {
	if got, want := shaped("#4 אב גד 0.91"), "#4 דג בא 0.91"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
