// From samples to levels, which are the whole values of red, green and blue.
//
// The bits of an integer below 2^24, read as a float, are that integer times 2^-149, and a GPU multiplies such floats
// at full speed. So nothing here is converted: the weights make up for the factor, which changes no rounding.

using Levels = Pixel<uint32_t>;

// Adding so much leaves no bits for a fraction. That rounds as rintf does, which has an eighth of the speed.
constexpr float NO_FRACTION = 0x1.8p23f;

__device__ float nearest(float value) { return value + NO_FRACTION - NO_FRACTION; }

// Returns one of the two 16-bit samples in a word.
__device__ uint32_t unpacked(const Depth &depth, uint32_t word, int index) {
    return word >> (16 * index + depth.shift) & depth.mask;
}

// Returns one of the samples in a word, at the top of 24 bits.
template <typename Sample> __device__ uint32_t lifted(const Depth &depth, uint32_t word, int index) {
    if (sizeof(Sample) == 1) return __byte_perm(word, 0, 0x4044 | index << 8);
    return unpacked(depth, word, index) << depth.lift;
}

__device__ float add_product(uint32_t whole, float weight, float sum) {
    return __fmaf_rn(__uint_as_float(whole), weight, sum);
}

__device__ void add_levels(Floats &sum, const Levels &levels, float weight) {
    EACH_CHANNEL sum.channel[c] = add_product(levels.channel[c], weight, sum.channel[c]);
}

// With no bits for a fraction, a sum that is rounded down gains only the whole part of each product.
__device__ Levels add_floors(const Color &k, float luma, float u, float v) {
    const float y = __fmaf_rd(fmaf(luma, k.luma, k.bias[0]), 1.f, NO_FRACTION);
    const Floats sums = {{__fmaf_rd(v, k.first_v, y), __fmaf_rd(u, k.middle_u, __fmaf_rd(v, k.middle_v, y)),
                          __fmaf_rd(u, k.last_u, y)}};
    Levels levels;
    EACH_CHANNEL {
        const int whole = __float_as_uint(sums.channel[c]) - __float_as_uint(NO_FRACTION);
        levels.channel[c] = min(max(whole, 0), 255);
    }
    return levels;
}

// The samples are lifted. Chroma comes first, so that neighbours which share it share that work.
__device__ Levels to_rgb(const Color &k, bool floors, uint32_t luma, uint32_t u, uint32_t v) {
    if (floors) {
        const auto centered = [](uint32_t sample) { return fmaf(sample, 0x1p-16f, -128); };
        return add_floors(k, luma * 0x1p-16f, centered(u), centered(v));
    }
    const Floats chroma = {{add_product(v, k.first_v, k.bias[0]),
                            add_product(u, k.middle_u, add_product(v, k.middle_v, k.bias[1])),
                            add_product(u, k.last_u, k.bias[2])}};
    Levels levels;
    EACH_CHANNEL {
        const float share = __saturatef(add_product(luma, k.luma, chroma.channel[c])); // clamps at no cost
        levels.channel[c] = __float_as_uint(__fmul_rn(share, __uint_as_float(255)));
    }
    return levels;
}
