// A block takes one tile through shared memory, so that both its loads and its stores coalesce. A tile is as
// narrow as the array where that is narrow, so three channels keep every thread busy.

template <typename T> __device__ void transpose(const Pass &p, T *tile) {
    const Transposition t = p.transposition;
    const unsigned across = (t.columns - 1) / t.tile_columns + 1, down = (t.rows - 1) / t.tile_rows + 1;
    const unsigned batch = blockIdx.x / across / down;
    if (batch >= t.batches) return;
    const unsigned left = blockIdx.x % across * t.tile_columns, top = blockIdx.x / across % down * t.tile_rows;
    const unsigned width = min(t.tile_columns, t.columns - left), height = min(t.tile_rows, t.rows - top), pitch = width | 1;
    const unsigned start = batch * t.rows * t.columns;
    const uint64_t in = p.in.components[0].first;
    T *out = (T *)p.out + start;
    for (unsigned i = threadIdx.x; i < width * height; i += THREADS)
        tile[i / width * pitch + i % width] = read<T>(in, start + (top + i / width) * t.columns + left + i % width);
    __syncthreads();
    for (unsigned i = threadIdx.x; i < width * height; i += THREADS)
        out[(left + i / height) * t.rows + top + i % height] = tile[i % height * pitch + i / height];
}
