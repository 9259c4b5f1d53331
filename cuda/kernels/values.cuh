// Loading and storing elements of every type. Real is float, or double where float would lose values.

template <typename Real> struct Pixel {
    Real channel[CHANNELS];
};

using Floats = Pixel<float>;

template <typename To, typename From> __device__ Pixel<To> cast(const Pixel<From> &v) {
    return {{(To)v.channel[0], (To)v.channel[1], (To)v.channel[2]}};
}

#define EACH_CHANNEL _Pragma("unroll") for (int c = 0; c < CHANNELS; c++)

template <typename T> __device__ T read(uint64_t address, int index = 0) { return __ldg((const T *)address + index); }

// Most GPUs are slow at doubles, even at narrowing one, so a pass holds its numbers in both precisions.
template <typename Real> __device__ Real either(float narrow, double wide) {
    return sizeof(Real) == sizeof(float) ? (Real)narrow : (Real)wide;
}

template <typename Real> __device__ Real clamp(Real value, Real low, Real high) { return fmin(fmax(value, low), high); }

template <typename Real> __device__ Real saturate(Real value, const Range &r) {
    return clamp(value, either<Real>(r.narrow_low, r.low), either<Real>(r.narrow_high, r.high));
}

template <typename Real> __device__ Real load(const Pass &p, int type, uint64_t at) {
    switch (type) {
    case U8: return read<uint8_t>(at);
    case I8: return read<int8_t>(at);
    case U16: return read<uint16_t>(at) >> p.sample_shift & p.sample_mask;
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

// The values must be in the type's range.
template <typename Real>
__device__ void store(int type, uint64_t out, int first, int step, int channels, const Pixel<Real> &pixel) {
#define STORE(T, result)                                                 \
    EACH_CHANNEL {                                                       \
        const Real value = pixel.channel[c];                             \
        if (c < channels) ((T *)out)[first + c * step] = (T)(result);    \
    }                                                                    \
    break
    switch (type) {
    case U8:
    case I8: STORE(uint8_t, (int32_t)value);
    case U16:
    case I16: STORE(uint16_t, (int32_t)value);
    case I32: STORE(int32_t, value);
    case I64: STORE(int64_t, value < (Real)0x1p63 ? (int64_t)value : INT64_MAX);
    case F16: STORE(__half, __float2half_rn((float)value));
    case BF16: STORE(uint16_t, to_bfloat16((float)value));
    case F32: STORE(float, value);
    default: STORE(double, value);
    }
#undef STORE
}
