package plan

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/streamd-io/streamd/tensor"
)

// DTypes lists the element types. `make generate` numbers them in this order for the kernels.
var DTypes = []tensor.DType{
	tensor.Uint8, tensor.Int8, tensor.Uint16, tensor.Int16, tensor.Int32, tensor.Int64,
	tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64,
}

// TypeCode returns the kernels' number for a type.
func TypeCode(dtype tensor.DType) int { return slices.Index(DTypes, dtype) }

// ValueBits returns the bits of an integer type without its sign, and 0 for a float.
func ValueBits(dtype tensor.DType) int {
	switch dtype {
	case tensor.Uint8, tensor.Uint16:
		return 8 * dtype.Size()
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		return 8*dtype.Size() - 1
	default:
		return 0
	}
}

// IsFloat reports whether a type is a floating-point one.
func IsFloat(dtype tensor.DType) bool { return ValueBits(dtype) == 0 }

// IsWide reports whether float32 would lose values of a type.
func IsWide(dtype tensor.DType) bool { return dtype.Size() == 8 || dtype == tensor.Int32 }

// Limits returns where a cast to a type saturates. The top of int64 is 2^63 here, and one less once stored.
func Limits(dtype tensor.DType) (low, high float64) {
	switch dtype {
	case tensor.Float16:
		return -65504, 65504
	case tensor.BFloat16:
		return -0x1.fep127, 0x1.fep127
	case tensor.Float32:
		return -math.MaxFloat32, math.MaxFloat32
	case tensor.Float64:
		return -math.MaxFloat64, math.MaxFloat64
	case tensor.Uint8:
		return 0, math.MaxUint8
	case tensor.Uint16:
		return 0, math.MaxUint16
	default:
		span := math.Ldexp(1, ValueBits(dtype))
		return -span, span - 1
	}
}

// Cast stores a value in a type and reads it back.
func Cast(value float64, dtype tensor.DType) float64 {
	var element [8]byte
	store(element[:], dtype, value)
	return Load(element[:], dtype)
}

// Load reads one element. Every int64 that a stage can make from a frame is exact as a float64, except the greatest.
func Load(at []byte, dtype tensor.DType) float64 {
	switch le := binary.LittleEndian; dtype {
	case tensor.Uint8:
		return float64(at[0])
	case tensor.Int8:
		return float64(int8(at[0]))
	case tensor.Uint16:
		return float64(le.Uint16(at))
	case tensor.Int16:
		return float64(int16(le.Uint16(at)))
	case tensor.Int32:
		return float64(int32(le.Uint32(at)))
	case tensor.Int64:
		return float64(int64(le.Uint64(at)))
	case tensor.Float16:
		return float64(float16.Frombits(le.Uint16(at)).Float32())
	case tensor.BFloat16:
		return float64(math.Float32frombits(uint32(le.Uint16(at)) << 16))
	case tensor.Float32:
		return float64(math.Float32frombits(le.Uint32(at)))
	default:
		return math.Float64frombits(le.Uint64(at))
	}
}

func store(at []byte, dtype tensor.DType, value float64) {
	low, high := Limits(dtype)
	value = min(max(value, low), high)
	switch le := binary.LittleEndian; dtype {
	case tensor.Uint8, tensor.Int8:
		at[0] = byte(int64(value))
	case tensor.Uint16, tensor.Int16:
		le.PutUint16(at, uint16(int64(value)))
	case tensor.Int32:
		le.PutUint32(at, uint32(int64(value)))
	case tensor.Int64:
		le.PutUint64(at, math.MaxInt64)
		if value < high {
			le.PutUint64(at, uint64(int64(value)))
		}
	case tensor.Float16:
		le.PutUint16(at, float16.Fromfloat32(float32(value)).Bits())
	case tensor.BFloat16:
		bits := math.Float32bits(float32(value))
		le.PutUint16(at, uint16((bits+0x7fff+bits>>16&1)>>16))
	case tensor.Float32:
		le.PutUint32(at, math.Float32bits(float32(value)))
	default:
		le.PutUint64(at, math.Float64bits(value))
	}
}
