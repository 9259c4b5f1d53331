package stages_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/testmodel"
)

// mistakeWith returns the first mistake of a pipeline in which MODEL stands for a model, on frames of 200×100.
func mistakeWith(t *testing.T, m testmodel.Model, list string, frames int) string {
	stage := fmt.Sprintf("onnx: %q", m.Write(t, t.TempDir(), "m.onnx"))
	node, err := strict.Parse("c", []byte("["+strings.ReplaceAll(list, "MODEL", stage)+"]"))
	if err != nil {
		t.Fatal(err)
	}
	pipeline := stages.Parse(node, nil)
	if pipeline != nil {
		pipeline.CheckFrames(frames)
	}
	if err = node.Err(); err == nil {
		_, err = pipeline.Bind(stages.Binding{Format: plantest.Format("rgb24", 200, 100), Fuse: true})
	}
	return fmt.Sprint(err)
}

func TestAModelThatDoesNotFitNamesTheStageToChange(t *testing.T) {
	const n, free, fits = testmodel.Batch, testmodel.Any, "<nil>"
	const small = "resize: {width: 8, height: 6}, "
	for _, c := range []struct {
		shape      []int
		frames     int
		list, want string
	}{
		{[]int{1, 6, 8, 3}, 0, small + "MODEL", fits},
		{[]int{n, 3, free, free}, 0, "layout: nchw, MODEL", fits},
		{[]int{n, free, free, free}, 0, "MODEL", fits},
		{[]int{4, 100, 200, 3}, 0, "MODEL", fits},
		{[]int{1, 3, 6, 8}, 0, small + "MODEL", "uint8[1,6,8,3] nhwc; add layout: nchw before it"},
		{[]int{n, 3, free, free}, 0, "MODEL", "would get uint8 nhwc; add layout: nchw before it"},
		{[]int{1, 6, 8, 3}, 0, small + "layout: nchw, MODEL", "; change layout at c:1:33 to nhwc"},
		{[]int{1, 8, 6, 3}, 0, small + "MODEL", "; change resize at c:1:2 to {width: 6, height: 8}"},
		{[]int{1, 6, 8, 3}, 0, "MODEL", "nhwc; add letterbox: {width: 8, height: 6} before it"},
		{[]int{1, 1, 6, 8}, 0, small + "layout: nchw, MODEL", "nchw; add convert_color: gray before it"},
		{[]int{1, 4, 6, 8}, 0, small + "layout: nchw, MODEL", "nchw; an image has 1 or 3 channels"},
		{[]int{1, 3, 640, 640}, 0, "yolo, MODEL", "to_dtype at c:1:2 to {dtype: uint8}, after writing out the preset"},
		{[]int{1, 3, 4, 6, 8}, 4, small + "layout: nchw, MODEL", fits},
		{[]int{1, free, 3, 6, 8}, 5, small + "layout: ntchw, MODEL", fits},
		{[]int{1, 4, 3, 6, 8}, 4, small + "layout: nchw, MODEL", "change layout at c:1:33 to ntchw"},
		{[]int{1, 4, 6, 8, 3}, 2, small + "MODEL", "set the clip's frames to 4"},
		{[]int{1, 4, 6, 8, 3}, 0, small + "MODEL", "add clip: {frames: 4}"},
		{[]int{1, 6, 8, 3}, 4, small + "MODEL", "takes single images"},
		{[]int{1, 6, 8, 3}, 0, small + "MODEL, nms: yolov8", "nms format yolov8 expects"},
		{[]int{n, 6, 9, 3}, 0, "detect: m, nms: yolov8, each_box: {pipeline: [" + small + "MODEL]}", "change resize"},
	} {
		got := mistakeWith(t, testmodel.Means(tensor.Uint8, c.shape...), c.list, c.frames)
		if !strings.Contains(got, c.want) {
			t.Errorf("%v in [%s]: got %s, want %s", c.shape, c.list, got, c.want)
		}
	}
}
