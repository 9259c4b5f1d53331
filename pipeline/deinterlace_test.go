package pipeline

import (
	"reflect"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

// A clip that begins at a keyframe needs the frame before that too.
func TestADeinterlacedFileCarriesOnAsIfUnbroken(t *testing.T) {
	const scene = "-f lavfi -i testsrc2=s=96x64:r=50:d=2,interlace"
	source := testmedia.FFmpeg(t, "a.mp4", scene+testmedia.H264+" -flags +ildct")
	const keys = "streams: {s: {deinterlace: true, clip: {frames: 3, step: 1}}}"
	whole, broken := newRelay(t, source, keys), newRelay(t, source, keys)
	_, err := whole.run(1000)
	hasJumped := false
	for err == nil && !broken.bookmark.Ended {
		_, err = broken.run(1)
		hasJumped = hasJumped || broken.bookmark.Keyframe != nil && broken.bookmark.Keyframe.Index > 0
	}
	if err != nil || !hasJumped || !reflect.DeepEqual(broken.rows, whole.rows) {
		t.Errorf("the clips differ, or none came after a jump (%t): %v", hasJumped, err)
	}
}
