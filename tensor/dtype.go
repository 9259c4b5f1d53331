// Package tensor is streamd's vocabulary: decoded frames, tensors, and the messages that carry them.
package tensor

// DType is the type of a tensor's elements, under its NumPy name.
type DType string

// The element types that a message can hold.
const (
	Uint8    DType = "uint8"
	Int8     DType = "int8"
	Uint16   DType = "uint16"
	Int16    DType = "int16"
	Int32    DType = "int32"
	Int64    DType = "int64"
	Float16  DType = "float16"
	BFloat16 DType = "bfloat16"
	Float32  DType = "float32"
	Float64  DType = "float64"
)

var dtypes = map[DType]struct {
	size int
	wire string // the safetensors name
}{
	Uint8: {1, "U8"}, Int8: {1, "I8"}, Uint16: {2, "U16"}, Int16: {2, "I16"}, Int32: {4, "I32"}, Int64: {8, "I64"},
	Float16: {2, "F16"}, BFloat16: {2, "BF16"}, Float32: {4, "F32"}, Float64: {8, "F64"},
}

// Size returns the bytes in one element, or 0 for an unknown type.
func (d DType) Size() int { return dtypes[d].size }

func dtypeOnWire(name string) (DType, bool) {
	for dtype, info := range dtypes {
		if info.wire == name {
			return dtype, true
		}
	}
	return "", false
}
