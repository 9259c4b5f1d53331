package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"

	"github.com/x448/float16"

	"github.com/streamd-io/streamd/tensor"
)

// words yields the values in nested lists. The shape is known, so the nesting says nothing more.
func words(lists []byte) iter.Seq[[]byte] {
	return bytes.FieldsFuncSeq(lists, func(r rune) bool { return r == '[' || r == ']' || r == ',' || r <= ' ' })
}

func parseValues(entry jsonTensor) (t tensor.Tensor, err error) {
	t = tensor.Tensor{DType: entry.DType, Shape: entry.Shape}
	size := t.DType.Size()
	if size == 0 {
		return t, fmt.Errorf("unknown dtype %.20q", t.DType)
	}
	if entry.Values == nil {
		return t, errors.New("it has no values")
	}
	for word := range words(entry.Values) {
		if t.DType == tensor.Uint8 && word[0] == '"' {
			t.Data, err = base64.StdEncoding.AppendDecode(t.Data, bytes.Trim(word, `"`))
		} else {
			var bits uint64
			bits, err = parseNumber(string(word), t.DType, 8*size)
			t.Data = binary.LittleEndian.AppendUint64(t.Data, bits)[:len(t.Data)+size]
		}
		if err != nil {
			return t, fmt.Errorf("%.20q is no value of %s", word, t.DType)
		}
	}
	return t, t.Check()
}

// parseNumber returns the bits of one element.
func parseNumber(word string, dtype tensor.DType, width int) (uint64, error) {
	switch dtype {
	case tensor.Uint8, tensor.Uint16:
		return strconv.ParseUint(word, 10, width)
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		whole, err := strconv.ParseInt(word, 10, width)
		return uint64(whole), err
	}
	value, err := parseFloat(word, max(width, 32))
	switch dtype {
	case tensor.Float64:
		return math.Float64bits(value), err
	case tensor.Float16:
		return uint64(float16.Fromfloat32(float32(value)).Bits()), err
	}
	return uint64(math.Float32bits(float32(value)) >> (32 - width)), err // bfloat16 is the upper half
}

func parseFloat(word string, width int) (float64, error) {
	switch word {
	case "null":
		return math.NaN(), nil
	case `"Infinity"`:
		return math.Inf(1), nil
	case `"-Infinity"`:
		return math.Inf(-1), nil
	}
	return strconv.ParseFloat(word, width)
}
