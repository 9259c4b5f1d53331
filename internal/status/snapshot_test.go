package status

import (
	"bytes"
	"image"
	"image/jpeg"
	"testing"
	"time"
)

func TestASnapshotCarriesItsTimeAndStaysAJPEG(t *testing.T) {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 8, 8)), nil); err != nil {
		t.Fatal(err)
	}
	dated := DateSnapshot(file.Bytes(), time.Unix(1700000000, 5))
	if _, err := jpeg.Decode(bytes.NewReader(dated)); err != nil || SnapshotTime(dated) != "1700000000000000005" {
		t.Errorf("got %q and %v", SnapshotTime(dated), err)
	}
	for _, undated := range [][]byte{nil, file.Bytes(), dated[:20]} {
		if got := SnapshotTime(undated); got != "" {
			t.Errorf("%.30q has the time %q", undated, got)
		}
	}
}
