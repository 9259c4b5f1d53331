// The usual pass: a YUV or grey frame, at most two taps each way, and no arithmetic but a scale and an offset. It gives the
// bytes that the general kernel would. All of a thread's loads are under way together, and it stores whole vectors.

template <typename T> struct alignas(QUAD * sizeof(T)) Vector {
    T lane[QUAD];
};

template <typename T> __device__ Vector<T> read_vector(uint64_t address, int index) {
    const int4 bits = read<int4>(address, index);
    Vector<T> vector;
    memcpy(&vector, &bits, sizeof vector);
    return vector;
}

template <typename T> __device__ void write_vector(uint64_t address, int index, const Vector<T> &vector) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint4, std::conditional_t<sizeof(T) == 2, uint2, unsigned>>;
    Bits bits;
    memcpy(&bits, &vector, sizeof bits);
    __stcs((Bits *)address + index, bits); // nothing reads it before the download
}

#define EACH_LANE _Pragma("unroll") for (int i = 0; i < QUAD; i++)

// With Paired, the chroma samples of a pixel are neighbours, and one load takes both.
template <typename Sample, int Taps, bool Paired, bool Floors> struct QuadSampler {
    const Quad &p;

    __device__ float value(uint32_t sample) const {
        return sizeof(Sample) == 1 ? sample : sample >> p.sample_shift & p.sample_mask;
    }

    __device__ Floats source(const RowTaps &rows, int tap, uint32_t x) const {
        const uint32_t along = (x >> p.chroma_shift) * p.chroma_step;
        const float luma = value(read<Sample>(p.in[0] + (rows.luma[tap] * p.strides[0] + x * p.luma_step)));
        if constexpr (Paired) {
            using Pair = std::conditional_t<sizeof(Sample) == 1, uint16_t, uint32_t>;
            const uint32_t pair = read<Pair>(min(p.in[1], p.in[2]) + (rows.chroma[tap] * p.strides[1] + along));
            const int first = p.in[1] < p.in[2] ? 0 : 8 * sizeof(Sample);
            return to_rgb(p.color, Floors, luma, value((Sample)(pair >> first)),
                          value((Sample)(pair >> (8 * sizeof(Sample) - first))));
        }
        const float second = value(read<Sample>(p.in[1] + (rows.chroma[tap] * p.strides[1] + along)));
        const float third = value(read<Sample>(p.in[2] + (rows.chroma[tap] * p.strides[2] + along)));
        return to_rgb(p.color, Floors, luma, second, third);
    }

    __device__ Floats content(const RowTaps &rows, int x, float left, float right) const {
        if constexpr (Taps == 1) return source(rows, 0, x);
        const Floats corners[] = {source(rows, 0, x), source(rows, 0, x + p.second_column), source(rows, 1, x),
                                  source(rows, 1, x + p.second_column)};
        Floats sum;
        EACH_CHANNEL {
            const float upper = fmaf(corners[1].channel[c], right, corners[0].channel[c] * left);
            const float lower = fmaf(corners[3].channel[c], right, corners[2].channel[c] * left);
            const float blend = fmaf(lower, rows.weights[1], upper * rows.weights[0]);
            sum.channel[c] = p.rounds ? to_level(blend) : blend;
        }
        return sum;
    }
};

template <typename T, typename Cast>
__device__ void store_quad(const Quad &p, int quad, const Floats (&pixels)[QUAD], Cast cast) {
    Vector<T> vectors[CHANNELS];
    if (p.out_planar) {
        EACH_CHANNEL EACH_LANE vectors[c].lane[i] = cast(pixels[i].channel[c]);
        EACH_CHANNEL write_vector(p.out, quad + c * (p.out_width / QUAD * p.out_height), vectors[c]);
    } else {
        EACH_CHANNEL EACH_LANE vectors[(CHANNELS * i + c) / QUAD].lane[(CHANNELS * i + c) % QUAD] = cast(pixels[i].channel[c]);
        EACH_CHANNEL write_vector(p.out, CHANNELS * quad + c, vectors[c]);
    }
}

__device__ void finish_quad(const Quad &p, int quad, Floats (&pixels)[QUAD]) {
    EACH_CHANNEL EACH_LANE pixels[i].channel[c] =
        clamp(fmaf(pixels[i].channel[c], p.scale[c], p.offset[c]), p.out_low, p.out_high);
    switch (p.out_type) {
    case U8: return store_quad<uint8_t>(p, quad, pixels, [](float value) { return (uint8_t)(int32_t)value; });
    case F16: return store_quad<uint16_t>(p, quad, pixels, [](float value) { return __half_raw(__float2half_rn(value)).x; });
    case BF16: return store_quad<uint16_t>(p, quad, pixels, [](float value) { return to_bfloat16(value); });
    default: return store_quad<float>(p, quad, pixels, [](float value) { return value; });
    }
}

template <typename Sample, int Taps, bool Paired, bool Floors> __device__ void make_quads(const Quad &p) {
    const int column = blockIdx.x * QUAD_BLOCK_WIDTH + threadIdx.x, across = p.out_width / QUAD;
    if (column >= across) return;
    const Vector<int32_t> first = read_vector<int32_t>(p.first_columns, column);
    Vector<float> left = {}, right = {};
    if (Taps > 1)
        left = read_vector<float>(p.column_weights[0], column), right = read_vector<float>(p.column_weights[1], column);
    const QuadSampler<Sample, Taps, Paired, Floors> sampler = {p};
#pragma unroll 1
    for (int turn = 0; turn < QUAD_ROWS; turn++) {
        const int y = (blockIdx.y * QUAD_ROWS + turn) * QUAD_BLOCK_HEIGHT + threadIdx.y;
        if (y >= p.out_height) return;
        Floats pixels[QUAD];
        EACH_LANE pixels[i] = {{p.fill, p.fill, p.fill}};
        if (y >= p.top && y < p.top + p.height) {
            const Vector<uint32_t> lines = read_vector<uint32_t>(p.rows, 2 * (y - p.top));
            const Vector<float> weights = Taps > 1 ? read_vector<float>(p.rows, 2 * (y - p.top) + 1) : Vector<float>{};
            const RowTaps rows = {
                {lines.lane[0], lines.lane[1]}, {lines.lane[2], lines.lane[3]}, {weights.lane[0], weights.lane[1]}};
            EACH_LANE {
                const Floats pixel = sampler.content(rows, max(first.lane[i], 0), left.lane[i], right.lane[i]);
                if (first.lane[i] >= 0) pixels[i] = pixel;
            }
        }
        finish_quad(p, y * across + column, pixels);
    }
}

// The arithmetic is chosen once, so that no branch lies between a thread's loads.
template <typename Sample, int Taps, bool Paired> __device__ void run_quad(const Quad &p) {
    if (sizeof(Sample) == 1 && p.color.floors) make_quads<Sample, Taps, Paired, true>(p);
    else make_quads<Sample, Taps, Paired, false>(p);
}
