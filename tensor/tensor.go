package tensor

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/x448/float16"
)

// Tensor is a dense, row-major, little-endian array.
type Tensor struct {
	DType DType
	Shape []int
	Data  []byte
}

// Element lists the Go types that match a DType.
type Element interface {
	uint8 | int8 | uint16 | int16 | int32 | int64 | float32 | float64
}

// Of returns a tensor that shares the memory of values.
func Of[T Element](values []T, shape ...int) Tensor {
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
	return Tensor{DType: DType(reflect.TypeFor[T]().Name()), Shape: shape, Data: data}
}

// Values returns the elements of t, whose DType must be T. They share t.Data where its alignment allows.
func Values[T Element](t Tensor) ([]T, error) {
	if want := DType(reflect.TypeFor[T]().Name()); t.DType != want {
		return nil, fmt.Errorf("the tensor holds %s, not %s", t.DType, want)
	}
	return view[T](t.Data), nil
}

// Float32s returns the elements of a float32 tensor as Values does, or a widened copy of a float16 one.
func (t Tensor) Float32s() ([]float32, error) {
	if t.DType != Float16 {
		return Values[float32](t)
	}
	halves := view[uint16](t.Data)
	values := make([]float32, len(halves))
	for i, bits := range halves {
		values[i] = float16.Frombits(bits).Float32()
	}
	return values, nil
}

func view[T Element](data []byte) []T {
	size := int(unsafe.Sizeof(T(0)))
	count := len(data) / size
	if count == 0 {
		return nil
	}
	if start := unsafe.Pointer(&data[0]); uintptr(start)%uintptr(size) == 0 {
		return unsafe.Slice((*T)(start), count)
	}
	values := make([]T, count)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), count*size), data)
	return values
}
