package stages_test

import (
	"fmt"
	"testing"

	"github.com/streamd-io/streamd/test/plantest"
)

func TestARowSaysWhatIsVisibleOnlyWherePaddingHidesACut(t *testing.T) {
	const crop, part = "crop: {x: 10, width: 20, height: 10}", "[[10 10] [10 0] [30 0] [30 10]]"
	for chain, want := range map[string]string{
		"yolo":                                  "[]",
		"imagenet":                              "[]",
		"resize: {width: 77, height: 13}, yolo": "[]",
		"affine: {angle: 30}":                   "[]",
		crop + ", letterbox: {width: 40, height: 20}": "[]",
		crop + ", yolo":                 part,
		crop + ", affine: {scale: 0.5}": part,
		crop + ", random_crop: {width: 30, height: 9, pad_if_needed: true}": part,
		"affine: {translate: [99, 0]}, yolo":                                "[[0 0]]",
	} {
		bound := plantest.Bind(t, "["+chain+"]", plantest.Format("gray", 40, 30), true)
		if got := fmt.Sprint(bound.Rows[0].Visible); got != want {
			t.Errorf("%s: got %s", chain, got)
		}
	}
}
