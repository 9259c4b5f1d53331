package motion

/*
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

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

#ifdef __SSE2__
static inline Halves pair_up(Longs bytes) { return (Halves)_mm_sad_epu8((__m128i)bytes, _mm_setzero_si128()); }
static inline Longs fold(Halves lanes) { return (Longs)lanes; }
#else
static inline Halves pair_up(Longs bytes) { return ((Halves)bytes & 0xff) + ((Halves)bytes >> 8); }
static inline Longs fold(Halves lanes) {
	const Longs folded = (Longs)lanes + ((Longs)lanes >> 32);
	return (folded + (folded >> 16)) & 0xffff;
}
#endif

// A line of the widest cell adds up to less than 2^16.
static inline __attribute__((always_inline))
void add_bytes_of(uint32_t *sums, int cells, const uint8_t *upper, const uint8_t *lower, int width, int side) {
	for (int cell = 0; cell < cells; cell++) {
		const int start = start_of(cell, side, width);
		Halves lanes = {0};
		_Pragma("GCC unroll 6") for (int i = 0; i < side; i += 8)
			lanes += pair_up(load_both(upper + start + i, lower + start + i));
		const Longs folded = fold(lanes);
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

typedef struct {
	int columns, rows, lines, width, side;
	int samples; // of each line of a cell
	int step, is_wide;
	long stride;
} Layout;

// The lines of each row are those of Sketch.linesIn.
static void add_rows(uint32_t *sums, const uint8_t *data, Layout l, int is_whole) {
	for (int row = 0; row < l.rows; row++, sums += l.columns) {
		const int line = 2 * row + 1 < l.lines ? 2 * row + 1 : l.lines - 1;
		const uint8_t *lower = data + line * l.stride, *upper = line > 0 ? lower - l.stride : lower;
		if (!is_whole) add_some(sums, l.columns, upper, lower, l.width, l.side, l.samples, l.step, l.is_wide);
		else if (l.is_wide) add_words(sums, l.columns, upper, lower, l.width, l.side);
		else add_bytes(sums, l.columns, upper, lower, l.width, l.side);
	}
}

static void take_means(uint16_t *cells, uint32_t *sums, int count, uint64_t scale) {
	for (int i = 0; i < count; i++) cells[i] = (sums[i] * scale + (1u << 31)) >> 32;
	memset(sums, 0, count * sizeof *sums);
}
*/
import "C"

// addLines adds the sampled lines of one component to the sums, and returns how many samples each sum has got.
func (s *Sketch) addLines(data []byte, stride, step int) int {
	side, highBytes := min(s.side, s.format.Width), (s.format.Depth-1)/8
	samples, isWhole := side, C.int(1)
	if side != s.side || step != 1+highBytes { // interleaved samples cost more, so fewer are taken
		samples, isWhole = min(side, sideStep), 0
	}
	layout := C.Layout{
		columns: C.int(s.columns), rows: C.int(s.rows), lines: C.int(s.lines), width: C.int(s.format.Width),
		side: C.int(side), samples: C.int(samples), step: C.int(step), is_wide: C.int(highBytes), stride: C.long(stride),
	}
	C.add_rows((*C.uint32_t)(&s.sums[0]), (*C.uint8_t)(&data[0]), layout, isWhole)
	return 2 * samples
}

// takeMeans makes the cells from the sums of so many samples, and clears those.
func (s *Sketch) takeMeans(samples int) {
	scale := perLevel << 32 / uint64(samples) >> (s.format.Depth + s.format.Shift - 8)
	C.take_means((*C.uint16_t)(&s.cells[0]), (*C.uint32_t)(&s.sums[0]), C.int(len(s.cells)), C.uint64_t(scale))
}
