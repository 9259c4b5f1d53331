package starter

import (
	"fmt"
	"regexp"
	"strings"
)

var dynamicExport = regexp.MustCompile(`['"]dynamic['"]: *[Tt]rue`)

// byTask prepares a picture and reads the outputs as Ultralytics' predict does.
func (m *model) byTask(task string) recipe {
	var format, keys string
	switch task {
	case "classify":
		return m.classifier()
	case "detect":
		format = m.detectorFormat()
	case "segment":
		if m.prototypes() > 0 {
			format = m.headFormat(m.head(2), m.prototypes(), "_seg")
		}
	case "obb":
		format = m.headFormat(m.head(1), 1, "_obb")
	case "pose":
		shape := m.numbers("kpt_shape")
		if len(shape) != 2 {
			return m.guess("its task is pose, but its metadata has no kpt_shape to count the keypoints",
				"# check: how many keypoints\n- "+m.nms("yolov8_pose", ", keypoints: 17"))
		}
		format, keys = m.headFormat(m.head(1), shape[0]*shape[1], "_pose"), fmt.Sprint(", keypoints: ", shape[0])
		if shape[1] != 3 {
			keys += fmt.Sprint(", keypoint_values: ", shape[1])
		}
	default:
		return m.guess(fmt.Sprintf("its task is %.40q, and streamd knows detect, segment, pose, obb and classify",
			task), rawOutputs)
	}
	if format == "" {
		return m.unlike(task)
	}
	fit := m.sized("letterbox", "")
	switch stride := m.number("stride"); {
	case strings.HasSuffix(format, "rtdetr"):
		fit = m.sized("resize", "")
	case stride > 0 && !m.HasFixedSize() && dynamicExport.MatchString(m.Metadata["args"]):
		fit = m.sized("letterbox", fmt.Sprint(", stride: ", stride))
	}
	return recipe{about: m.fromMetadata(task), before: m.convert(fit), after: m.nms(format, keys)}
}

// unlike is the draft for a model whose outputs contradict its metadata.
func (m *model) unlike(task string) recipe {
	missing := fmt.Sprintf("its outputs, %s, are not those of the task %s with %d names",
		m.describeOutputs(), task, len(m.Classes))
	if m.Classes != nil && m.isClassesAnd(5, m.head(1).columns) {
		return m.guess(missing, m.nms("yolov5", ""))
	}
	return m.guess(missing, rawOutputs)
}

func (m *model) fromMetadata(task string) string {
	return fmt.Sprintf("Chosen by the model's metadata, for the task %s.", task) + howToRun
}

const howToRun = "\nTo go on from here, save this as my.yaml, and start `streamd run my.yaml`."

// isClassesAnd reports whether an extent is the model's number of classes and so many more.
func (m *model) isClassesAnd(more, extent int) bool {
	return extent == len(m.Classes)+more && m.Classes != nil || extent > more && m.Classes == nil
}

// headFormat tells a YOLO head that leaves the choice of boxes to us from one that has made it.
// Each candidate has so many further values. The format is empty if the head is neither.
func (m *model) headFormat(head table, further int, suffix string) string {
	isRaw := m.isClassesAnd(4+further, head.rows) && (m.Classes != nil || head.rows < head.columns)
	saysItPicks := strings.EqualFold(m.Metadata["end2end"], "true") || m.HasOwnNMS()
	switch {
	case head.columns == 6+further && head.all(5, 6, isWhole) && (saysItPicks || !isRaw):
		return "end_to_end" + suffix
	case isRaw:
		return "yolov8" + suffix
	}
	return ""
}

// detectorFormat knows RT-DETR, whose task is detect too, by boxes that are fractions.
func (m *model) detectorFormat() string {
	head := m.head(1)
	isSmall, yolo := head.all(0, 4, between(-2, 2)), m.headFormat(head, 0, "")
	isEmpty := head.all(0, 4, between(0, 0)) // as after nms=True
	switch {
	case !isSmall || yolo != "" && isEmpty && m.Metadata["head"] != "RTDETRDecoder":
		return yolo
	case yolo == "end_to_end":
		return "end_to_end_rtdetr"
	case m.isClassesAnd(4, head.columns):
		return "rtdetr"
	}
	return yolo
}

func (m *model) classifier() recipe {
	if !m.isClassesAnd(0, m.scores()) {
		return m.unlike("classify")
	}
	fit := []string{m.sized("resize", ", antialias: true")}
	if m.image.Width == m.image.Height {
		fit = []string{fmt.Sprintf("resize: {short_side: %d, antialias: true}", m.image.Width), m.sized("center_crop", "")}
	}
	return recipe{about: m.fromMetadata("classify"), before: m.convert(fit...), after: m.classify(", softmax: false")}
}

// byNames is for an export that has only stride and names: one of YOLOv5, or of a family that has taken over its code.
func (m *model) byNames() recipe {
	const about = "Chosen by the model's metadata and outputs, which are YOLOv5's." + howToRun
	head := m.head(1)
	picksOneClass := head.columns == 6 && head.all(5, 6, between(0, 0)) // where YOLOv5 would have that class's score
	switch {
	case m.isClassesAnd(0, m.scores()):
		side := max(m.image.Width, m.image.Height)
		before := m.convert(fmt.Sprintf("resize: {short_side: %d}", side), m.sized("center_crop", ""))
		return recipe{about: about, before: m.normalized(before, ""), after: m.classify("")}
	case m.isYOLOX():
		return m.byOutputs()
	case m.isClassesAnd(5, head.columns) && !picksOneClass:
		return recipe{about: about, before: m.convert(m.sized("letterbox", "")), after: m.nms("yolov5", "")}
	case m.prototypes() > 0 && m.isClassesAnd(5+m.prototypes(), m.head(2).columns):
		return m.guess("it has YOLOv5's masks, which no format of nms reads", rawOutputs)
	case m.prototypes() > 0:
		return m.byTask("segment")
	}
	return m.byTask("detect")
}
