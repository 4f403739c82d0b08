// Either term of an LSN block of WIDTH channels: x + contract(depthwise(expand(norm(x)))), gated if it is the
// feed-forward one. The expanded channels never leave the chip: CHUNK at a time are made, filtered and contracted.
__shared__ __align__(16) float normed[PIXELS][ROW_WORDS];
__shared__ __align__(16) float hidden[PIXELS][HIDDEN_ROW_WORDS];

// `norm` is the weights, the biases, and epsilon. Past the picture the result is zero, which pads the filter.
__device__ __forceinline__ void normalise(const float* __restrict__ x, int height, int width,
                                          const float* __restrict__ norm) {
    const Place own(threadIdx.x, height, width);
    float values[WIDTH], mean = 0, variance = 0;
    UNROLLED(c, WIDTH) mean += values[c] = own.in_picture ? x[c * height * width + own.offset] : 0.f;
    UNROLLED(c, WIDTH) values[c] -= mean / WIDTH;
    UNROLLED(c, WIDTH) variance += values[c] * values[c];
    const float scale = 1 / sqrtf(variance / WIDTH + norm[2 * WIDTH]);
    UNROLLED(c, WIDTH) values[c] = own.in_picture ? values[c] * scale * norm[c] + norm[WIDTH + c] : 0.f;
    store_pixel(normed[threadIdx.x], values);
    __syncwarp();
}

// One chunk of expanded and filtered channels, at this thread's pixel. `depthwise` is (chunks, 9, CHUNK).
__device__ __forceinline__ void filter(int chunk, const float* __restrict__ expand, const float* __restrict__ depthwise,
                                       float (&out)[CHUNK]) {
    Sums<CHUNK> sums;
    sums.add<WIDTH>([](int pixel) { return normed[pixel]; }, expand + chunk * words(WIDTH * CHUNK));
    sums.each([](int pixel, int c, float sum) { hidden[pixel][c] = sum; });
    __syncthreads();
    UNROLLED(c, CHUNK) out[c] = 0;
    UNROLLED(tap, 9) UNROLLED(i, CHUNK / 4) {
        const float4 a = four(hidden[tapped(threadIdx.x, tap)] + 4 * i);
        const float4 b = four(depthwise + (9 * chunk + tap) * CHUNK + 4 * i);
        out[4 * i] += a.x * b.x, out[4 * i + 1] += a.y * b.y, out[4 * i + 2] += a.z * b.z, out[4 * i + 3] += a.w * b.w;
    }
    __syncthreads();
}

// With `gated`, the second half of the expanded channels is multiplied by the GELU of the first.
extern "C" __global__ void __launch_bounds__(PIXELS, 2)
    add_term(const float* __restrict__ x, float* __restrict__ out, int height, int width,
             const float* __restrict__ norm, const float* __restrict__ expand, const float* __restrict__ depthwise,
             const float* __restrict__ contract, int chunks, int gated) {
    normalise(x, height, width, norm);
    Sums<WIDTH> sums;
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
        float mixed[CHUNK], value[CHUNK];
        filter(chunk, expand, depthwise, mixed);
        if (gated) {
            filter(chunks + chunk, expand, depthwise, value);
            UNROLLED(c, CHUNK) mixed[c] *= 0.5f * (1 + erff(mixed[c] * 0.70710678f)) * value[c];
        }
        store_pixel(hidden[threadIdx.x], mixed);
        __syncwarp();
        sums.add<CHUNK>([](int pixel) { return hidden[pixel]; }, contract + chunk * words(CHUNK * WIDTH));
        __syncwarp();
    }
    sums.each([&](int pixel, int c, float sum) {
        const Place at(pixel, height, width);
        if (at.is_written) out[c * height * width + at.offset] = x[c * height * width + at.offset] + sum;
    });
}

// The filtered channels themselves: the queries and keys, for analysis.
extern "C" __global__ void __launch_bounds__(PIXELS)
    project(const float* __restrict__ x, float* __restrict__ out, int height, int width, const float* __restrict__ norm,
            const float* __restrict__ expand, const float* __restrict__ depthwise, int chunks) {
    normalise(x, height, width, norm);
    const Place own(threadIdx.x, height, width);
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
        float values[CHUNK];
        filter(chunk, expand, depthwise, values);
        if (own.is_written) UNROLLED(c, CHUNK) out[(chunk * CHUNK + c) * height * width + own.offset] = values[c];
    }
}
