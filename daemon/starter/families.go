package starter

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/plan"
)

// byOutputs is for a model with no task in its metadata. It accepts only what no other family gives.
func (m *model) byOutputs() recipe {
	const about = "The model names no task. Its outputs are %s's, so the stages are those that %[1]s documents."
	switch head := m.head(1); {
	case m.isYOLOX():
		before := []string{
			m.sized("letterbox", ", center: false"), "convert_color: bgr",
			fmt.Sprint("to_dtype: ", m.image.DType), "layout: " + m.layout,
		}
		return recipe{about: fmt.Sprintf(about, "YOLOX") + howToRun, before: before, after: m.nms("yolox", "")}
	case m.hasRowForEachCell() && head.all(4, 5, between(1, 1)) && !head.all(0, 4, between(-maxOffset, maxOffset)):
		before := m.convert(m.sized("letterbox", "")) // its objectness is always 1
		return recipe{about: fmt.Sprintf(about, "YOLOv6") + howToRun, before: before, after: m.nms("yolov5", "")}
	}
	return m.draft("its metadata has no task, so nothing says how to prepare a picture or how to read its outputs")
}

// maxOffset is more cells than a box of YOLOX lies from its own, and more than the logarithm of any size.
const maxOffset = 16

// hasRowForEachCell reports whether each cell of the grids has a box, an objectness and scores.
func (m *model) hasRowForEachCell() bool {
	head := m.head(1)
	return head.rows == m.cells() && m.isClassesAnd(5, head.columns) && m.image.Channels == plan.Channels &&
		head.all(4, head.columns, between(0, 1))
}

// isYOLOX looks for raw offsets. Boxes in pixels would be larger, and fractions would all be from 0 to about 1.
func (m *model) isYOLOX() bool {
	head := m.head(1)
	return m.hasRowForEachCell() && head.all(0, 4, between(-maxOffset, maxOffset)) && !head.all(0, 4, between(0, 1.5))
}

const rawOutputs = "# check: this publishes the model's raw outputs. For boxes, add `- nms: FORMAT` if\n" +
	"# `streamd stages nms` lists their format. docs/formats.md shows how to decode any other in Python."

// draft has the likeliest stages for a model's shapes.
func (m *model) draft(missing string) recipe {
	const check = "  # check"
	switch head := m.head(1); {
	case m.scores() > 0:
		side := max(m.image.Width, m.image.Height) * 256 / 224
		before := m.convert(fmt.Sprintf("resize: {short_side: %d, antialias: true}", side), m.sized("center_crop", ""))
		if m.hasSize {
			before[0] += check
		}
		before = m.normalized(before, check)
		return recipe{about: m.describe(), before: before, after: m.classify(""), missing: missing}
	case head.columns == m.cells() && head.rows > 4:
		return m.guess(missing, "# check: the format may also be yolov8_obb or yolov8_pose\n- "+m.nms("yolov8", ""))
	case m.head(2).columns == m.cells() && m.prototypes() > 0:
		return m.guess(missing, m.nms("yolov8_seg", ""))
	case (head.rows == m.cells() || head.rows == 3*m.cells()) && head.columns > 5:
		return m.guess(missing, m.nms("yolov5", ""))
	case slices.ContainsFunc(m.Outputs, func(v onnxfile.Value) bool { return v.Name == "pred_boxes" }):
		return m.guess(missing, "# check: the format may also be detr\n- "+m.nms("rtdetr", ""))
	case head.columns == 6:
		return m.guess(missing, "# check: the format may also be end_to_end_rtdetr\n- "+m.nms("end_to_end", ""))
	}
	return m.guess(missing, rawOutputs)
}

// guess is a draft that prepares a picture as most detectors want it.
func (m *model) guess(missing, after string) recipe {
	before := m.convert(
		m.sized("letterbox", ""),
		"# check: if it takes a stretched picture, write resize for letterbox. If it takes BGR, add `- convert_color: bgr`.",
		"# check: scale: true gives values from 0 to 1, and scale: false from 0 to 255.",
	)
	return recipe{about: m.describe(), before: before, after: after, missing: missing}
}

func (m *model) describe() string {
	if m.outputs == nil {
		return fmt.Sprintf("The model takes %s.", m.Input)
	}
	return fmt.Sprintf("The model takes %s, and gives %s.", m.Input, m.describeOutputs())
}
