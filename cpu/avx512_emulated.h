// AVX-512 in portable C, so that its kernels are tested on processors without it (build tag simde).
// SIMDe 0.8 lacks the operations below.
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define EACH_LANE(name, Result, field, lanes, value, ...)                 \
    static inline Result name(__VA_ARGS__) {                              \
        Result##_private result;                                          \
        for (int i = 0; i < lanes; i++) result.field[i] = value;          \
        return Result##_from_private(result);                             \
    }

EACH_LANE(_mm512_mulhi_epu16, simde__m512i, u16, 32,
          (uint32_t)simde__m512i_to_private(a).u16[i] * simde__m512i_to_private(b).u16[i] >> 16, simde__m512i a, simde__m512i b)
EACH_LANE(_mm512_cvtepu8_epi32, simde__m512i, i32, 16, simde__m128i_to_private(a).u8[i], simde__m128i a)
EACH_LANE(_mm512_cvtepi32_epi8, simde__m128i, u8, 16, (uint8_t)simde__m512i_to_private(a).u32[i], simde__m512i a)
EACH_LANE(_mm512_cvtps_ph, simde__m256i, u16, 16,
          simde_float16_as_uint16(simde_float16_from_float32(simde__m512_to_private(a).f32[i])), simde__m512 a, int rounding)
EACH_LANE(_mm512_cvtepu8_epi16, simde__m512i, i16, 32, simde__m256i_to_private(a).u8[i], simde__m256i a)
EACH_LANE(_mm512_cvtepi32_epi16, simde__m256i, u16, 16, (uint16_t)simde__m512i_to_private(a).u32[i], simde__m512i a)
EACH_LANE(_mm512_cvtepi32_pd, simde__m512d, f64, 8, simde__m256i_to_private(a).i32[i], simde__m256i a)
EACH_LANE(_mm512_cvttpd_epi32, simde__m256i, i32, 8, (int32_t)simde__m512d_to_private(a).f64[i], simde__m512d a)

// Its own rounds twice.
#undef _mm512_fmadd_ps
EACH_LANE(_mm512_fmadd_ps, simde__m512, f32, 16,
          fmaf(simde__m512_to_private(a).f32[i], simde__m512_to_private(b).f32[i], simde__m512_to_private(c).f32[i]),
          simde__m512 a, simde__m512 b, simde__m512 c)
