package wire

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"github.com/streamd-io/streamd/tensor"
)

// appendValues writes a tensor as nested lists, or its ragged rows as a list of them.
func appendValues(text []byte, name string, t tensor.Tensor, ragged []tensor.Tensor) []byte {
	if ragged == nil {
		return appendLists(text, t)
	}
	isJPEG := strings.HasSuffix("."+name, ".jpeg") && t.DType == tensor.Uint8 && len(t.Shape) == 1
	text = append(text, '[')
	for i, row := range ragged {
		if i > 0 {
			text = append(text, ',')
		}
		if isJPEG {
			text = append(base64.StdEncoding.AppendEncode(append(text, '"'), row.Data), '"')
		} else {
			text = appendLists(text, row)
		}
	}
	return append(text, ']')
}

// appendLists writes a tensor with no elements as one empty list, however large its other extents are.
func appendLists(text []byte, t tensor.Tensor) []byte {
	switch {
	case len(t.Shape) == 0:
		return appendNumber(text, t.DType, t.Data)
	case len(t.Data) == 0:
		return append(text, "[]"...)
	}
	step := len(t.Data) / t.Shape[0]
	text = append(text, '[')
	for at := 0; at < len(t.Data); at += step {
		text = appendLists(text, tensor.Tensor{DType: t.DType, Shape: t.Shape[1:], Data: t.Data[at : at+step]})
		text = append(text, ',')
	}
	text[len(text)-1] = ']'
	return text
}

func appendNumber(text []byte, dtype tensor.DType, data []byte) []byte {
	order := binary.LittleEndian
	var whole int64
	switch dtype {
	case tensor.Float32:
		return appendFloat(text, float64(math.Float32frombits(order.Uint32(data))), 32)
	case tensor.Float64:
		return appendFloat(text, math.Float64frombits(order.Uint64(data)), 64)
	case tensor.Float16:
		return appendFloat(text, float64(float16.Frombits(order.Uint16(data)).Float32()), 32)
	case tensor.BFloat16:
		return appendFloat(text, float64(math.Float32frombits(uint32(order.Uint16(data))<<16)), 32)
	case tensor.Uint8:
		whole = int64(data[0])
	case tensor.Int8:
		whole = int64(int8(data[0]))
	case tensor.Uint16:
		whole = int64(order.Uint16(data))
	case tensor.Int16:
		whole = int64(int16(order.Uint16(data)))
	case tensor.Int32:
		whole = int64(int32(order.Uint32(data)))
	case tensor.Int64:
		whole = int64(order.Uint64(data))
	}
	return strconv.AppendInt(text, whole, 10)
}

// appendFloat writes the fewest digits that give the value back. JSON has no numbers for those that are not finite.
func appendFloat(text []byte, value float64, bits int) []byte {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return append(text, "null"...)
	case math.IsInf(value, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(value, -1):
		return append(text, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(text, value, 'e', -1, bits)
	}
	return strconv.AppendFloat(text, value, 'f', -1, bits)
}
