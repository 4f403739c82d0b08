// nitlift/colour/lut.py: tetrahedral interpolation, then the table's power law.
#include "colour.h"
#include "parallel.h"

// `table` is (size, size, size, 4), indexed by red, green and blue; the fourth value is padding.
EXPORT void apply_lut(const float* codes, const float* table, int64_t size, float* nits, int64_t pixels, int threads) {
    const int step[3] = {int(4 * size * size), int(4 * size), 4};
    const int diagonal = step[0] + step[1] + step[2];
    parallel_pixels(pixels, threads, [=](int64_t i, int count) {
        Pixels f = load_planes(codes + i, pixels, count);
        IntVec first{};
        for (int c = 0; c < 3; ++c) {
            Vec position = clamp(f[c], 0.f, 1.f) * float(size - 1);
            IntVec cell = truncate(vmin(position, float(size - 2)));
            f[c] = position - to_float(cell);
            first += cell * step[c];
        }
        Vec high = largest(f), low = vmin(f[0], vmin(f[1], f[2]));
        Vec middle = vmax(vmin(f[0], f[1]), vmin(vmax(f[0], f[1]), f[2]));
        IntVec second = f[0] == high ? first + step[0] : f[1] == high ? first + step[1] : first + step[2];
        IntVec last = first + diagonal;
        IntVec third = f[2] == low ? last - step[2] : f[1] == low ? last - step[1] : last - step[0];
        Vec w0 = 1.f - high, w1 = high - middle, w2 = middle - low;

        // One load fetches a node's three channels, which beats twelve gathers.
        float mixed[LANES][4];
        for (int p = 0; p < LANES; ++p)
            store(mixed[p], w0[p] * load<Quad>(table + first[p]) + w1[p] * load<Quad>(table + second[p]) +
                                w2[p] * load<Quad>(table + third[p]) + low[p] * load<Quad>(table + last[p]));
        for (int c = 0; c < 3; ++c) {
            Vec channel;
            for (int p = 0; p < LANES; ++p) channel[p] = mixed[p][c];
            store(nits + c * pixels + i, vpow(channel, BT1886_GAMMA), count);
        }
    });
}
