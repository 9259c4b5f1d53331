// The kernels for NEON, as every ARMv8-A processor has it. A vector is a single lane of 16 bytes.
#include <arm_neon.h>

#include "pass.h"

#define TARGET
#define INLINE static inline __attribute__((always_inline))
#define ENTRY(name) streamd_##name##_neon

typedef int64x2_t Ints;
typedef float32x4_t Floats;
typedef float64x2_t Doubles;
#define V(operation) neon_##operation
#define BITS(operation) neon_##operation

#include "neon_operations.h"

enum { WINDOW = 32, WINDOW_STARTS = 1, WORD_SHUFFLE_BYTES = 16 };

// Most cores look up in two registers as fast as in one, and take longer for three or four.
INLINE Ints pick(const uint8_t *row, const int32_t *starts, const uint8_t *shuffle, int shuffle_bytes) {
    return (Ints)vqtbl2q_u8(vld1q_u8_x2(row + starts[0]), vld1q_u8(shuffle));
}

INLINE Ints load_bytes_32(const uint8_t *from) {
    const uint8x16_t spread = {0, 16, 16, 16, 1, 16, 16, 16, 2, 16, 16, 16, 3, 16, 16, 16};
    uint32_t four;
    __builtin_memcpy(&four, from, sizeof four);
    return (Ints)vqtbl1q_u8((uint8x16_t)vdupq_n_u32(four), spread);
}

// Stores the low byte of each 32-bit lane.
INLINE void store_bytes_32(uint8_t *to, Ints lanes) {
    const uint32_t four = ((uint32x2_t)vqtbl1_u8((uint8x16_t)lanes, (uint8x8_t){0, 4, 8, 12}))[0];
    __builtin_memcpy(to, &four, sizeof four);
}

INLINE Ints load_bytes_16(const uint8_t *from) { return (Ints)vmovl_u8(vld1_u8(from)); }
INLINE void store_bytes_16(uint8_t *to, Ints lanes) { vst1_u8(to, vmovn_u16((uint16x8_t)lanes)); }

INLINE Floats load_halves(const uint8_t *from) { return vcvt_f32_f16((float16x4_t)vld1_u8(from)); }
INLINE void store_halves(uint8_t *to, Floats values) { vst1_u8(to, (uint8x8_t)vcvt_f16_f32(values)); }

INLINE Ints load_words_32(const uint8_t *from) { return (Ints)vmovl_u16((uint16x4_t)vld1_u8(from)); }

// Stores the low word of each 32-bit lane.
INLINE void store_words_32(uint8_t *to, Ints lanes) { vst1_u8(to, (uint8x8_t)vmovn_u32((uint32x4_t)lanes)); }

INLINE Ints sort_packed(Ints packed) { return packed; }
INLINE Ints sort_to_unpack(Ints words) { return words; }
INLINE Ints deal_dwords(Ints dwords) { return dwords; }

INLINE Doubles load_as_doubles(const int32_t *from) { return vcvtq_f64_s64(vmovl_s32(vld1_s32(from))); }
INLINE void store_truncated(int32_t *to, Doubles values) { vst1_s32(to, vmovn_s64(vcvtq_s64_f64(values))); }

INLINE Floats round_down(Floats values) { return vrndmq_f32(values); }
INLINE Floats round_to_even(Floats values) { return vrndnq_f32(values); }
INLINE Doubles round_doubles_down(Doubles values) { return vrndmq_f64(values); }
INLINE Doubles truncate_doubles(Doubles values) { return vrndq_f64(values); }

INLINE Ints in_each_lane(const uint8_t *from) { return (Ints)vld1q_u8(from); }
INLINE Ints load_lanes(const uint8_t *from, ptrdiff_t pitch) { return (Ints)vld1q_u8(from); }

INLINE void store_woven(uint8_t *to, const Ints *parts, int count) {
    for (int i = 0; i < count; i++) vst1q_u8(to + 16 * i, (uint8x16_t)parts[i]);
}

// Loads the two pixels at each of at[0] and at[1].
INLINE Floats load_pairs(const uint32_t *pixels, const uint32_t *at) {
    return (Floats)vcombine_u32(vld1_u32(pixels + at[0]), vld1_u32(pixels + at[1]));
}

INLINE int any(Ints mask) { return vaddvq_u32((uint32x4_t)mask & (uint32x4_t){1, 2, 4, 8}); }

#include "walk.h"

#include "suppress.h"
