// Row kernels that scale values and cast them from one type to another.

// Affine is a scale and an offset for each lane of three vectors, which interleaved channels repeat after.
typedef struct {
    float scale[CHANNELS * LANES_32], offset[CHANNELS * LANES_32];
    double wide_scale[CHANNELS * LANES_64], wide_offset[CHANNELS * LANES_64];
    int doubles, floor;
    int factor; // if it only multiplies, by a whole number that takes no uint8 out of the result's range
} Affine;

INLINE Ints with_sign(Ints values, int bits) { return V(srai_epi32)(V(slli_epi32)(values, 32 - bits), 32 - bits); }

// The type may not be a wide one, here or in store_as.
INLINE Floats load_as_floats(const uint8_t *from, int type) {
    switch (type) {
    case U8: return V(cvtepi32_ps)(load_bytes_32(from));
    case I8: return V(cvtepi32_ps)(with_sign(load_bytes_32(from), 8));
    case U16: return V(cvtepi32_ps)(load_words_32(from));
    case I16: return V(cvtepi32_ps)(with_sign(load_words_32(from), 16));
    case F16: return load_halves(from);
    case BF16: return (Floats)V(slli_epi32)(load_words_32(from), 16);
    default: return load_floats(from);
    }
}

INLINE void store_as(uint8_t *to, int type, Floats values, float low, float high) {
    if (type != F32) values = clamp(values, low, high);
    if (type == U8 || type == I8) store_bytes_32(to, V(cvttps_epi32)(values));
    else if (type == U16 || type == I16) store_words_32(to, V(cvttps_epi32)(values));
    else if (type == F16) store_halves(to, values);
    else if (type == BF16) store_words_32(to, (Ints)(((Mask)values + 0x7fff + ((Mask)values >> 16 & 1)) >> 16));
    else store_floats(to, values);
}

INLINE void convert_as(uint8_t *to, int to_type, const uint8_t *from, int from_type, int count, const Affine *affine) {
    const int to_size = SIZES[to_type], from_size = SIZES[from_type];
    const float low = LOWEST[to_type], high = HIGHEST[to_type];
    Floats scale[CHANNELS], offset[CHANNELS];
    for (int i = 0; i < CHANNELS; i++) {
        scale[i] = affine ? load_floats(affine->scale + i * LANES_32) : all(1);
        offset[i] = affine ? load_floats(affine->offset + i * LANES_32) : all(0);
    }
    for (; count >= CHANNELS * LANES_32; count -= CHANNELS * LANES_32) {
        fetch_ahead(from, CHANNELS * LANES_32 * from_size);
        for (int i = 0; i < CHANNELS; i++, from += LANES_32 * from_size, to += LANES_32 * to_size)
            store_as(to, to_type, V(fmadd_ps)(load_as_floats(from, from_type), scale[i], offset[i]), low, high);
    }
    for (int i = 0; i < CHANNELS && count > 0; i++, count -= LANES_32, from += LANES_32 * from_size, to += LANES_32 * to_size) {
        // The end of a row must touch nothing beyond it, on either side.
        uint8_t partial[sizeof(Floats)] ALIGNED = {0};
        const int whole = count >= LANES_32;
        Floats values = load_as_floats(whole ? from : memcpy(partial, from, count * from_size), from_type);
        store_as(whole ? to : partial, to_type, V(fmadd_ps)(values, scale[i], offset[i]), low, high);
        if (!whole) memcpy(to, partial, count * to_size);
    }
}

// From uint8 to a 16-bit integer, which needs no floats.
static TARGET void multiply_bytes(uint8_t *to, const uint8_t *from, int count, int16_t factor) {
    EACH_STRIDE(at, count, LANES_16) {
        fetch_ahead(from + at, 1);
        store(to + 2 * at, V(mullo_epi16)(load_bytes_16(from + at), V(set1_epi16)(factor)));
    }
}

// Casts from uint8 and float32 get a loop each. The others branch on their types as they go.
static TARGET void convert_floats(uint8_t *to, int to_type, const uint8_t *from, int from_type, int count,
                                  const Affine *affine) {
#define CASE(TO, FROM) if (to_type == TO && from_type == FROM) convert_as(to, TO, from, FROM, count, affine); else
    CASE(F32, U8) CASE(F16, U8) CASE(BF16, U8) CASE(F32, F32) CASE(F16, F32) CASE(BF16, F32) CASE(U8, F32) CASE(F32, F16)
    convert_as(to, to_type, from, from_type, count, affine);
#undef CASE
}

// AVX2 has no such cast. Adding 1.5·2^52 leaves each half of the integer in a double's low bits.
INLINE Ints to_longs(Doubles values) {
    typedef uint64_t Longs __attribute__((vector_size(sizeof(Ints))));
    const Doubles whole = truncate_doubles(values), high = round_doubles_down(whole * 0x1p-32), low = whole - high * 0x1p32;
    return (Ints)(((Longs)(high + 0x1.8p52) << 32) + ((Longs)(low + 0x1.8p52) & UINT32_MAX) + (Longs)(whole == 0x1p63));
}

// Scales and clamps groups of three vectors, and stores them as doubles or as int64.
INLINE void scale_doubles(void *to, const double *from, int count, int to_type, const Affine *affine) {
    const Doubles low = V(set1_pd)(LOWEST[to_type]), high = V(set1_pd)(HIGHEST[to_type]);
    const int floors = affine && affine->floor;
    Doubles scale[CHANNELS], offset[CHANNELS];
    for (int i = 0; i < CHANNELS; i++) {
        scale[i] = affine ? V(loadu_pd)(affine->wide_scale + i * LANES_64) : V(set1_pd)(1);
        offset[i] = affine ? V(loadu_pd)(affine->wide_offset + i * LANES_64) : V(set1_pd)(-0.0);
    }
    for (int at = 0; at < count;)
        for (int i = 0; i < CHANNELS; i++, at += LANES_64) {
            Doubles v = V(fmadd_pd)(V(load_pd)(from + at), scale[i], offset[i]);
            v = V(min_pd)(V(max_pd)(floors ? round_doubles_down(v) : v, low), high);
            store((double *)to + at, to_type == I64 ? to_longs(v) : (Ints)v);
        }
}

// The compiler vectorises the casts, as far as the target has them.
static TARGET void convert_doubles(uint8_t *to, int to_type, const uint8_t *from, int from_type, int count,
                                   const Affine *affine) {
    enum { CHUNK = 8 * CHANNELS * LANES_64 };
    double values[CHUNK] ALIGNED = {0};
    float narrow[CHUNK] ALIGNED;
    for (; count > 0; count -= CHUNK, from += CHUNK * SIZES[from_type], to += CHUNK * SIZES[to_type]) {
        const int n = LEAST(count, CHUNK), direct = n == CHUNK && SIZES[to_type] == sizeof(double);
#define EACH(assignment) for (int i = 0; i < n; i++) assignment
        if (from_type == U8) EACH(values[i] = from[i]);
        else if (from_type == I32) EACH(values[i] = ((const int32_t *)from)[i]);
        else if (from_type == I64) EACH(values[i] = ((const int64_t *)from)[i]);
        else if (from_type == F64) EACH(values[i] = ((const double *)from)[i]);
        else {
            convert_floats((uint8_t *)narrow, F32, from, from_type, n, NULL);
            EACH(values[i] = narrow[i]);
        }
        scale_doubles(direct ? (void *)to : values, values, CHUNK, to_type, affine);
        if (direct) continue;
        if (to_type == I32) EACH(((int32_t *)to)[i] = values[i]);
        else if (SIZES[to_type] == sizeof(double)) memcpy(to, values, n * sizeof(double));
        else {
            if (is_integer(to_type)) EACH(narrow[i] = (int32_t)values[i]);
            else EACH(narrow[i] = values[i]);
            convert_floats(to, to_type, (const uint8_t *)narrow, F32, n, NULL);
        }
#undef EACH
    }
}

// With no affine, values only change their type.
static TARGET void convert(uint8_t *to, int to_type, const uint8_t *from, int from_type, int count, const Affine *affine) {
    if (to_type == from_type && !affine) copy(to, from, (size_t)count * SIZES[to_type], 0);
    else if (from_type == U8 && (to_type == U16 || to_type == I16) && count >= LANES_16 && (!affine || affine->factor))
        multiply_bytes(to, from, count, affine ? affine->factor : 1);
    else if (is_wide(to_type) || is_wide(from_type) || (affine && affine->doubles))
        convert_doubles(to, to_type, from, from_type, count, affine);
    else convert_floats(to, to_type, from, from_type, count, affine);
}
