package stages

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// reply is a model's outputs, for a request of so many rows of an image.
type reply struct {
	tensors map[string]tensor.Tensor
	order   []string // the outputs' names in the model's order, if they are known
	rows    int
	image   plan.Image
}

func (r reply) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r.tensors)) {
		part := plan.ShapeText(r.tensors[name].Shape)
		if r.hasValues() { // a message about a config would mask the name
			part = fmt.Sprintf("%.40q %s", name, part)
		}
		parts = append(parts, part)
	}
	if parts == nil {
		return "no tensors"
	}
	return strings.Join(parts[:min(len(parts), 8)], ", ")
}

// hasValues is false for the shapes that `check` has from a model's file.
func (r reply) hasValues() bool {
	for _, t := range r.tensors {
		if len(t.Data) > 0 {
			return true
		}
	}
	return false
}

// fits reports whether a tensor has the reply's rows and then these extents, where -1 is any.
func (r reply) fits(t tensor.Tensor, extents ...int) bool {
	matches := func(got, want int) bool { return got == want || want < 0 }
	return slices.EqualFunc(t.Shape, append([]int{r.rows}, extents...), matches)
}

func (r reply) shaped(extents ...int) func(tensor.Tensor) bool {
	return func(t tensor.Tensor) bool { return r.fits(t, extents...) }
}

// nameAt returns the name of the output at a place. A list's outputs are named by their places.
func (r reply) nameAt(place int) string {
	if place < len(r.order) {
		return r.order[place]
	}
	return strconv.Itoa(place)
}

// telling are the names that say what an output is, so that it is never taken for another.
var telling = []string{"boxes", "scores", "classes", "labels", "logits", "pred_boxes"}

// find returns the name of the output that has a role: the usual name, or else that of the one output that suits it.
// Among several, the place decides. The name is empty if there is none.
func (r reply) find(usual string, place int, suits func(tensor.Tensor) bool, taken ...string) string {
	if _, found := r.tensors[usual]; found {
		return usual
	}
	var suitable []string
	for name, t := range r.tensors {
		if suits(t) && !slices.Contains(taken, name) {
			suitable = append(suitable, name)
		}
	}
	if len(suitable) > 1 {
		suitable = slices.DeleteFunc(suitable, func(name string) bool { return slices.Contains(telling, name) })
	}
	switch {
	case len(suitable) == 1:
		return suitable[0]
	case slices.Contains(suitable, r.nameAt(place)):
		return r.nameAt(place)
	}
	return ""
}

// fieldOf describes a tensor of [rows, candidates] or [rows, candidates, values].
func fieldOf(t tensor.Tensor) plan.Field {
	values := 1
	if len(t.Shape) > 2 {
		values = t.Shape[2]
	}
	return plan.Field{Data: t.Data, DType: t.DType, Row: t.Shape[1] * values, Step: values, Stride: 1}
}

// from returns the field that starts at one of another's values.
func from(field plan.Field, value int) plan.Field {
	field.Offset += value * field.Stride
	return field
}

// floatsOf returns values of any type as float32. They may share the data's memory.
func floatsOf(data []byte, dtype tensor.DType) []float32 {
	values, err := tensor.Tensor{DType: dtype, Data: data}.Float32s()
	if err != nil {
		size := dtype.Size()
		values = make([]float32, len(data)/size)
		for i := range values {
			values[i] = float32(plan.Load(data[i*size:], dtype))
		}
	}
	return values
}
