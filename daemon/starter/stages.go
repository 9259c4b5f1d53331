package starter

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// sized returns a stage that makes the model's size.
func (m *model) sized(stage, more string) string {
	return fmt.Sprintf("%s: {width: %d, height: %d%s}", stage, m.image.Width, m.image.Height, more)
}

// convert adds to some stages those that give the model's channels, type and layout. Floats are from 0 to 1.
func (m *model) convert(stages ...string) []string {
	if m.image.Channels == 1 {
		stages = append(stages, "convert_color: gray")
	}
	if plan.IsFloat(m.image.DType) {
		stages = append(stages, fmt.Sprintf("to_dtype: {dtype: %s, scale: true}", m.image.DType))
	} else if m.image.DType != tensor.Uint8 {
		stages = append(stages, fmt.Sprint("to_dtype: ", m.image.DType))
	}
	return append(stages, "layout: "+m.layout)
}

// normalized puts ImageNet's normalisation before the last stage, which is the layout.
func (m *model) normalized(stages []string, comment string) []string {
	if m.image.Channels == 1 || !plan.IsFloat(m.image.DType) {
		return stages
	}
	const imagenet = "normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}"
	return slices.Insert(stages, len(stages)-1, imagenet+comment)
}

func (m *model) nms(format, keys string) string {
	const hint = "# names: coco  # if it was trained on COCO; or names_file: a file with one name a line"
	return m.named("nms", "format: "+format+keys, hint)
}

func (m *model) classify(keys string) string {
	const hint = "# names_file: classes.txt  # a file with one name a line"
	return m.named("classify", fmt.Sprint("top: ", min(max(m.scores(), 1), 5), keys), hint)
}
