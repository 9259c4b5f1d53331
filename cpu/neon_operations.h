// The operations that the kernels ask for by Intel's names, in NEON. Most are one instruction.

INLINE Ints neon_loadu(const Ints *from) { return (Ints)vld1q_u8((const uint8_t *)from); }
INLINE void neon_storeu(Ints *to, Ints value) { vst1q_u8((uint8_t *)to, (uint8x16_t)value); }
INLINE Floats neon_loadu_ps(const float *from) { return vld1q_f32(from); }
INLINE void neon_storeu_ps(float *to, Floats values) { vst1q_f32(to, values); }
INLINE Doubles neon_loadu_pd(const double *from) { return vld1q_f64(from); }
INLINE Doubles neon_load_pd(const double *from) { return vld1q_f64(from); }

INLINE Ints neon_setzero(void) { return vdupq_n_s64(0); }
INLINE Doubles neon_setzero_pd(void) { return vdupq_n_f64(0); }
INLINE Ints neon_set1_epi16(int16_t value) { return (Ints)vdupq_n_s16(value); }
INLINE Ints neon_set1_epi32(int32_t value) { return (Ints)vdupq_n_s32(value); }
INLINE Floats neon_set1_ps(float value) { return vdupq_n_f32(value); }
INLINE Doubles neon_set1_pd(double value) { return vdupq_n_f64(value); }

// Defines an operation on a and b, which it sees as vectors of Lanes.
#define BINARY(name, Lanes, result)                  \
    INLINE Ints neon_##name(Ints first, Ints second) { \
        const Lanes a = (Lanes)first, b = (Lanes)second; \
        return (Ints)(result);                       \
    }

BINARY(and, uint8x16_t, a & b)
BINARY(add_epi16, uint16x8_t, a + b)
BINARY(add_epi32, uint32x4_t, a + b)
BINARY(sub_epi16, uint16x8_t, a - b)
BINARY(adds_epi16, int16x8_t, vqaddq_s16(a, b))
BINARY(subs_epu16, uint16x8_t, vqsubq_u16(a, b))
BINARY(min_epu16, uint16x8_t, vminq_u16(a, b))
BINARY(min_epi16, int16x8_t, vminq_s16(a, b))
BINARY(max_epi16, int16x8_t, vmaxq_s16(a, b))
BINARY(min_epi32, int32x4_t, vminq_s32(a, b))
BINARY(max_epi32, int32x4_t, vmaxq_s32(a, b))
BINARY(mullo_epi16, uint16x8_t, a * b)
BINARY(mulhrs_epi16, int16x8_t, vqrdmulhq_s16(a, b))
BINARY(mulhi_epu16, uint16x8_t,
       vuzp2q_u16((uint16x8_t)vmull_u16(vget_low_u16(a), vget_low_u16(b)), (uint16x8_t)vmull_high_u16(a, b)))
BINARY(mulhi_epi16, int16x8_t,
       vuzp2q_s16((int16x8_t)vmull_s16(vget_low_s16(a), vget_low_s16(b)), (int16x8_t)vmull_high_s16(a, b)))
BINARY(madd_epi16, int16x8_t, vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)))
// This does not saturate, which no kernel needs.
BINARY(maddubs_epi16, uint16x8_t,
       (a & 255) * (uint16x8_t)((int16x8_t)(b << 8) >> 8) + (a >> 8) * (uint16x8_t)((int16x8_t)b >> 8))
BINARY(packs_epi16, int16x8_t, vqmovn_high_s16(vqmovn_s16(a), b))
BINARY(packus_epi16, int16x8_t, vqmovun_high_s16(vqmovun_s16(a), b))
BINARY(packs_epi32, int32x4_t, vqmovn_high_s32(vqmovn_s32(a), b))
BINARY(shuffle_epi8, uint8x16_t, vqtbl1q_u8(a, b))
BINARY(unpacklo_epi8, uint8x16_t, vzip1q_u8(a, b))
BINARY(unpackhi_epi8, uint8x16_t, vzip2q_u8(a, b))
BINARY(unpacklo_epi16, uint16x8_t, vzip1q_u16(a, b))
BINARY(unpackhi_epi16, uint16x8_t, vzip2q_u16(a, b))
BINARY(unpacklo_epi32, uint32x4_t, vzip1q_u32(a, b))
BINARY(unpackhi_epi32, uint32x4_t, vzip2q_u32(a, b))
BINARY(unpacklo_epi64, uint64x2_t, vzip1q_u64(a, b))
BINARY(unpackhi_epi64, uint64x2_t, vzip2q_u64(a, b))
#undef BINARY

INLINE Ints neon_slli_epi16(Ints a, int bits) { return (Ints)((uint16x8_t)a << (uint16_t)bits); }
INLINE Ints neon_srli_epi16(Ints a, int bits) { return (Ints)((uint16x8_t)a >> (uint16_t)bits); }
INLINE Ints neon_srai_epi16(Ints a, int bits) { return (Ints)((int16x8_t)a >> (int16_t)bits); }
INLINE Ints neon_slli_epi32(Ints a, int bits) { return (Ints)((uint32x4_t)a << bits); }
INLINE Ints neon_srli_epi32(Ints a, int bits) { return (Ints)((uint32x4_t)a >> bits); }
INLINE Ints neon_srai_epi32(Ints a, int bits) { return (Ints)((int32x4_t)a >> bits); }

INLINE Floats neon_cvtepi32_ps(Ints a) { return vcvtq_f32_s32((int32x4_t)a); }
INLINE Ints neon_cvtps_epi32(Floats a) { return (Ints)vcvtnq_s32_f32(a); }
INLINE Ints neon_cvttps_epi32(Floats a) { return (Ints)vcvtq_s32_f32(a); }

INLINE Floats neon_fmadd_ps(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
INLINE Doubles neon_fmadd_pd(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }

// These pass over a NaN, so that a clamp gives its bound, as on x86.
INLINE Floats neon_min_ps(Floats a, Floats b) { return vminnmq_f32(a, b); }
INLINE Floats neon_max_ps(Floats a, Floats b) { return vmaxnmq_f32(a, b); }
INLINE Doubles neon_min_pd(Doubles a, Doubles b) { return vminnmq_f64(a, b); }
INLINE Doubles neon_max_pd(Doubles a, Doubles b) { return vmaxnmq_f64(a, b); }

INLINE Floats neon_shuffle_ps(Floats a, Floats b, int order) {
    if (order == 0x88) return vuzp1q_f32(a, b);
    if (order == 0xdd) return vuzp2q_f32(a, b);
    return (Floats){a[order & 3], a[order >> 2 & 3], b[order >> 4 & 3], b[order >> 6]};
}
