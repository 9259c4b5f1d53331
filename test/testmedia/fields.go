package testmedia

import (
	"bytes"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Fields writes 16x32 H.264 whose fields are pictures of their own, as broadcast encoders make it and x264 cannot.
// A keyframe's fields are flat and unlike any others, and the other frames repeat them.
func Fields(t testing.TB, frames, gop int) string {
	const sps, pps, idr, slice, intra, predicted, uncompressed = 0x67, 0x68, 0x65, 0x61, 7, 5, 25
	const mainProfile = "01001101" + "00000000" + "00011110"
	data := unit(sps, mainProfile+golomb(0, 0, 2, 1)+"0"+golomb(0, 0)+"00100")
	data = append(data, unit(pps, golomb(0, 0)+"00"+golomb(0, 0, 0)+"000"+golomb(0, 0, 0)+"000")...)
	for n := range 2 * frames {
		number, isBottom := n/2%gop, n%2
		position := fmt.Sprintf("%04b1%b", number, isBottom)
		if number > 0 {
			data = append(data, unit(slice, golomb(0, predicted, 0)+position+"000"+golomb(0, 1))...)
			continue
		}
		kind, header := byte(slice), golomb(0, intra, 0)+position+"0"
		if isBottom == 0 {
			kind, header = idr, golomb(0, intra, 0)+position+golomb(n)+"00"
		}
		samples := strings.Repeat(fmt.Sprintf("%08b", 40+5*n), 16*16*3/2)
		data = append(data, unit(kind, aligned(header+golomb(0, uncompressed))+samples)...)
	}
	path := filepath.Join(t.TempDir(), "fields.h264")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func golomb(numbers ...int) (digits string) {
	for _, n := range numbers {
		digits += fmt.Sprintf("%0*b", 2*bits.Len(uint(n+1))-1, n+1)
	}
	return digits
}

func aligned(digits string) string { return digits + strings.Repeat("0", -len(digits)&7) }

func unit(header byte, digits string) []byte {
	data := bytes.NewBuffer([]byte{0, 0, 0, 1, header})
	for digits = aligned(digits + "1"); digits != ""; digits = digits[8:] {
		value, _ := strconv.ParseUint(digits[:8], 2, 8)
		data.WriteByte(byte(value))
	}
	return data.Bytes()
}
