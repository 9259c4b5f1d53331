package motion

/*
#include <stdint.h>
#include <string.h>

// The compiler makes these SSE2 or NEON.
typedef uint16_t Halves __attribute__((vector_size(16)));
typedef uint32_t Words __attribute__((vector_size(16)));
typedef uint64_t Longs __attribute__((vector_size(16)));

static inline Longs load_both(const uint8_t *upper, const uint8_t *lower) {
	uint64_t a, b;
	memcpy(&a, upper, 8), memcpy(&b, lower, 8);
	return (Longs){a, b};
}

static inline int start_of(int cell, int side, int width) {
	return cell * side < width - side ? cell * side : width - side;
}

// A line of the widest cell adds up to less than 2^16.
static inline __attribute__((always_inline))
void add_bytes_of(uint32_t *sums, int cells, const uint8_t *upper, const uint8_t *lower, int width, int side) {
	for (int cell = 0; cell < cells; cell++) {
		const int start = start_of(cell, side, width);
		Halves lanes = {0};
		_Pragma("GCC unroll 6") for (int i = 0; i < side; i += 8) {
			const Halves pairs = (Halves)load_both(upper + start + i, lower + start + i);
			lanes += (pairs & 0xff) + (pairs >> 8);
		}
		Longs folded = (Longs)lanes + ((Longs)lanes >> 32);
		folded = (folded + (folded >> 16)) & 0xffff;
		sums[cell] += folded[0] + folded[1];
	}
}

static void add_bytes(uint32_t *sums, int cells, const uint8_t *upper, const uint8_t *lower, int width, int side) {
	switch (side) { // the loop over a narrow cell costs more than its work
	case 8: return add_bytes_of(sums, cells, upper, lower, width, 8);
	case 16: return add_bytes_of(sums, cells, upper, lower, width, 16);
	case 24: return add_bytes_of(sums, cells, upper, lower, width, 24);
	default: return add_bytes_of(sums, cells, upper, lower, width, side);
	}
}

static void add_words(uint32_t *sums, int cells, const uint8_t *upper, const uint8_t *lower, int width, int side) {
	for (int cell = 0; cell < cells; cell++) {
		Words lanes = {0}, a, b;
		for (int i = 2 * start_of(cell, side, width), end = i + 2 * side; i < end; i += 16) {
			memcpy(&a, upper + i, 16), memcpy(&b, lower + i, 16);
			lanes += (a & 0xffff) + (a >> 16) + (b & 0xffff) + (b >> 16);
		}
		sums[cell] += lanes[0] + lanes[1] + lanes[2] + lanes[3];
	}
}

static void add_some(uint32_t *sums, int cells, const uint8_t *upper, const uint8_t *lower, int width, int side,
		int samples, int step, int is_wide) {
	const int apart = side / samples * step;
	for (int cell = 0; cell < cells; cell++) {
		uint32_t sum = 0;
		for (int n = 0, i = start_of(cell, side, width) * step; n < samples; n++, i += apart)
			sum += upper[i] + lower[i] + (is_wide ? (upper[i + 1] + lower[i + 1]) << 8 : 0);
		sums[cell] += sum;
	}
}
*/
import "C"

// addLines adds two lines of one component to a row's sums, and returns how many samples each sum has got.
func (s *Sketch) addLines(upperLine, lowerLine []byte, step int) int {
	sums, cells := (*C.uint32_t)(&s.sums[0]), C.int(s.columns)
	upper, lower := (*C.uint8_t)(&upperLine[0]), (*C.uint8_t)(&lowerLine[0])
	width, side, highBytes := C.int(s.format.Width), min(s.side, s.format.Width), (s.format.Depth-1)/8
	switch isWhole := side == s.side && step == 1+highBytes; {
	case isWhole && highBytes == 0:
		C.add_bytes(sums, cells, upper, lower, width, C.int(side))
	case isWhole:
		C.add_words(sums, cells, upper, lower, width, C.int(side))
	default: // interleaved samples cost more, so fewer are taken
		samples := min(side, sideStep)
		C.add_some(sums, cells, upper, lower, width, C.int(side), C.int(samples), C.int(step), C.int(highBytes))
		return 2 * samples
	}
	return 2 * side
}
