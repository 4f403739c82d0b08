// A convolution from INPUTS to OUTPUTS channels, 3x3 with a BORDER and otherwise 1x1, CHUNK outputs at a time.
// SHUFFLE is 1 if a pixel shuffle follows, and -1 for an unshuffle.
constexpr int TAPS = BORDER ? 9 : 1;

extern "C" __global__ void __launch_bounds__(PIXELS)
    convolve(const float* __restrict__ x, float* __restrict__ out, int height, int width,
             const float* __restrict__ weights) {
    __shared__ __align__(16) float pixels[PIXELS][ROW_WORDS];
    const int plane = height * width;

    const Place own(threadIdx.x, height, width);
    float values[PADDED_INPUTS];
    UNROLLED(c, PADDED_INPUTS) values[c] = c < INPUTS && own.in_picture ? x[c * plane + own.offset] : 0.f;
    store_pixel(pixels[threadIdx.x], values);
    __syncthreads();

#pragma unroll 1
    for (int first = 0; first < OUTPUTS; first += CHUNK) {
        Sums<CHUNK> sums;
#pragma unroll 1
        for (int tap = 0; tap < TAPS; ++tap, weights += words(PADDED_INPUTS * CHUNK))
            sums.add<PADDED_INPUTS>([&](int pixel) { return pixels[tapped(pixel, tap)]; }, weights);
        sums.each([&](int pixel, int output, float sum) {
            const Place at(pixel, height, width);
            const int c = first + output;
            if (!at.is_written || c >= OUTPUTS) return;
            if (SHUFFLE > 0)
                out[c / 4 * 4 * plane + (2 * at.y + c / 2 % 2) * 2 * width + 2 * at.x + c % 2] = sum;
            else if (SHUFFLE < 0)
                out[(4 * c + at.y % 2 * 2 + at.x % 2) * (plane / 4) + at.y / 2 * (width / 2) + at.x / 2] = sum;
            else
                out[c * plane + at.offset] = sum;
        });
    }
}
