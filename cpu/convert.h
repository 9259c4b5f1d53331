// Row kernels that scale, cast and reorder values on their way into the tensor.

// Affine is a scale and an offset for each lane of three vectors, which interleaved channels repeat after.
typedef struct {
    float scale[CHANNELS * LANES_32], offset[CHANNELS * LANES_32];
} Affine;

INLINE Floats load_as_floats(const uint8_t *from, int type) {
    if (type == U8) return V(cvtepi32_ps)(load_bytes_32(from));
    return type == F16 ? load_halves(from) : V(loadu_ps)((const float *)from);
}

INLINE Floats clamp(Floats values, float low, float high) {
    return V(min_ps)(V(max_ps)(values, V(set1_ps)(low)), V(set1_ps)(high));
}

INLINE void store_as(uint8_t *to, int type, Floats values) {
    if (type == U8) store_bytes_32(to, V(cvttps_epi32)(clamp(values, 0, 255)));
    else if (type == F16) store_halves(to, clamp(values, -65504, 65504));
    else V(storeu_ps)((float *)to, values);
}

INLINE void convert_as(uint8_t *to, int to_type, const uint8_t *from, int from_type, int count, const Affine *affine) {
    Floats scale[CHANNELS], offset[CHANNELS];
    for (int i = 0; i < CHANNELS; i++) {
        scale[i] = V(loadu_ps)(affine->scale + i * LANES_32);
        offset[i] = V(loadu_ps)(affine->offset + i * LANES_32);
    }
    for (; count >= CHANNELS * LANES_32; count -= CHANNELS * LANES_32)
        for (int i = 0; i < CHANNELS; i++, from += LANES_32 * from_type, to += LANES_32 * to_type)
            store_as(to, to_type, V(fmadd_ps)(load_as_floats(from, from_type), scale[i], offset[i]));
    for (int i = 0; i < CHANNELS && count > 0; i++, count -= LANES_32, from += LANES_32 * from_type, to += LANES_32 * to_type) {
        // The end of a row must touch nothing beyond it, on either side.
        uint8_t partial[sizeof(Floats)] __attribute__((aligned(64))) = {0};
        const int whole = count >= LANES_32;
        Floats values = load_as_floats(whole ? from : memcpy(partial, from, count * from_type), from_type);
        store_as(whole ? to : partial, to_type, V(fmadd_ps)(values, scale[i], offset[i]));
        if (!whole) memcpy(to, partial, count * to_type);
    }
}

static TARGET void convert(uint8_t *to, int to_type, const uint8_t *from, int from_type, int count, const Affine *affine) {
#define CASE(TO, FROM) \
    if (to_type == TO && from_type == FROM) convert_as(to, TO, from, FROM, count, affine);
    if (to_type == U8 && from_type == U8) memcpy(to, from, count); // no stage scales uint8 to uint8
    CASE(F32, U8) CASE(F16, U8)
    CASE(F32, F32) CASE(F16, F32) CASE(U8, F32)
    CASE(F32, F16) CASE(F16, F16) CASE(U8, F16)
#undef CASE
}

// The compiler vectorises these with the shuffles of the target.
#define REORDER(T)                                                                                           \
    static TARGET void interleave_##T(T *restrict to, const T *restrict a, const T *restrict b,              \
                                      const T *restrict c, size_t count) {                                   \
        for (size_t i = 0; i < count; i++) to[3 * i] = a[i], to[3 * i + 1] = b[i], to[3 * i + 2] = c[i];     \
    }                                                                                                        \
    static TARGET void separate_##T(const T *restrict from, T *restrict a, T *restrict b, T *restrict c,     \
                                    size_t count) {                                                          \
        for (size_t i = 0; i < count; i++) a[i] = from[3 * i], b[i] = from[3 * i + 1], c[i] = from[3 * i + 2]; \
    }
REORDER(uint8_t)
REORDER(uint16_t)
REORDER(uint32_t)
#undef REORDER

#define BY_SIZE(kernel, size, ...) \
    (size == U8 ? kernel##_uint8_t(__VA_ARGS__) : size == F16 ? kernel##_uint16_t(__VA_ARGS__) : kernel##_uint32_t(__VA_ARGS__))

// Transposes a block of 16 by 16 bytes. Four rounds of interleaving row i with row i+8 do that.
INLINE void transpose_block(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch) {
    __m128i rows[16], mixed[16];
    for (int i = 0; i < 16; i++) rows[i] = _mm_loadu_si128((const __m128i *)(from + i * from_pitch));
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < 8; i++) {
            mixed[2 * i] = _mm_unpacklo_epi8(rows[i], rows[i + 8]);
            mixed[2 * i + 1] = _mm_unpackhi_epi8(rows[i], rows[i + 8]);
        }
        for (int i = 0; i < 16; i++) rows[i] = mixed[i];
    }
    for (int i = 0; i < 16; i++) _mm_storeu_si128((__m128i *)(to + i * to_pitch), rows[i]);
}
