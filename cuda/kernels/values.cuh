// Loading and storing elements of every type. Real is float, or double where float would lose values.

template <typename Real> struct Pixel {
    Real channel[CHANNELS];
};

using Floats = Pixel<float>;

template <typename To, typename From> __device__ Pixel<To> cast(const Pixel<From> &v) {
    return {{(To)v.channel[0], (To)v.channel[1], (To)v.channel[2]}};
}

#define EACH_CHANNEL _Pragma("unroll") for (int c = 0; c < CHANNELS; c++)
#define EACH_LANE _Pragma("unroll") for (int i = 0; i < QUAD; i++)
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

template <typename T> __device__ T read(uint64_t address, int index = 0) { return __ldg((const T *)address + index); }

// Returns address + index * step. That is one instruction, of which the compiler, left to itself, makes up to five.
__device__ uint64_t advanced(uint64_t address, uint32_t index, uint32_t step) {
#ifdef __CUDA_ARCH__
    asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(address) : "r"(index), "r"(step));
    return address;
#else
    return address + (uint64_t)index * step;
#endif
}

// Reads a struct whose size and address are multiples of 16 bytes.
template <typename T> __device__ T read_whole(uint64_t address, int index = 0) {
    int4 parts[sizeof(T) / sizeof(int4)];
    EACH(i, (int)(sizeof(T) / sizeof(int4))) parts[i] = read<int4>((uint64_t)((const T *)address + index), i);
    T whole;
    memcpy(&whole, parts, sizeof whole);
    return whole;
}

// Most GPUs are slow at doubles, even at narrowing one, so a pass holds its numbers in both precisions.
template <typename Real> __device__ Real either(float narrow, double wide) {
    return sizeof(Real) == sizeof(float) ? (Real)narrow : (Real)wide;
}

template <typename Real> __device__ Real clamp(Real value, Real low, Real high) { return fmin(fmax(value, low), high); }

template <typename Real> __device__ Real saturate(Real value, const Range &r) {
    return clamp(value, either<Real>(r.narrow_low, r.low), either<Real>(r.narrow_high, r.high));
}

template <typename Real> __device__ Real load(int type, const Depth &depth, uint64_t at) {
    switch (type) {
    case U8: return read<uint8_t>(at);
    case I8: return read<int8_t>(at);
    case U16: return read<uint16_t>(at) >> depth.shift & depth.mask;
    case I16: return read<int16_t>(at);
    case I32: return read<int32_t>(at);
    case I64: return read<int64_t>(at);
    case F16: return __half2float(read<__half>(at));
    case BF16: return __uint_as_float((uint32_t)read<uint16_t>(at) << 16);
    case F32: return read<float>(at);
    default: return read<double>(at);
    }
}

__device__ uint16_t to_bfloat16(float value) {
    const uint32_t bits = __float_as_uint(value);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Stores the first count of some pixels, the nth at first + n * gap, with step between its channels. The values must
// be in the type's range.
template <typename Real, int N>
__device__ void store(int type, uint64_t out, int first, int gap, int step, int channels, int count,
                      const Pixel<Real> (&pixels)[N]) {
#define STORE(T, result)                                                           \
    EACH_CHANNEL {                                                                 \
        if (c == channels) break;                                                  \
        T *to = (T *)out + (first + c * step);                                     \
        EACH(n, N) {                                                               \
            const Real value = pixels[n].channel[c];                               \
            if (n < count) to[(int64_t)n * gap] = (T)(result);                     \
        }                                                                          \
    }                                                                              \
    return
    if constexpr (sizeof(Real) == sizeof(double)) {
        switch (type) {
        case I32: STORE(int32_t, value);
        case I64: STORE(int64_t, value < 0x1p63 ? (int64_t)value : INT64_MAX);
        case F64: STORE(double, value);
        }
    }
    switch (type) {
    case U8:
    case I8: STORE(uint8_t, (int32_t)value);
    case U16:
    case I16: STORE(uint16_t, (int32_t)value);
    case F16: STORE(__half, __float2half_rn((float)value));
    case BF16: STORE(uint16_t, to_bfloat16((float)value));
    case F32: STORE(float, value);
    }
#undef STORE
}
