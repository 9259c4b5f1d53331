package av

import (
	"image"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func FuzzGridMargins(f *testing.F) {
	for _, aperture := range [][]byte{testmedia.Aperture(90, 54, 3, 6, 61, 40), testmedia.Box("clap", make([]byte, 32))} {
		f.Add(testmedia.HEIF(testmedia.Item{Kind: "av01", Properties: [][]byte{aperture}}))
	}
	f.Fuzz(func(t *testing.T, head []byte) {
		m := gridMargins(head, 1, image.Pt(90, 54))
		if min(m.top, m.bottom, m.left, m.right) < 0 || m.left+m.right >= 90 || m.top+m.bottom >= 54 {
			t.Errorf("got %+v", m)
		}
	})
}
