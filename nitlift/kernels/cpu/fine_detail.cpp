// `fine_detail.block_evidence`: it brings `steps::evidence` its pixels, and takes the mean of each block.
#include <utility>

#include "smoother.h"
#include "steps.h"

constexpr int BLOCK = 16, REACH = 12, BAND_BLOCKS = 8, WIDE = WideLine::STRIDE;

// `to` is (2, rows of blocks, columns of blocks).
EXPORT void block_evidence(const Picture& picture, float* to, int threads) {
    const int64_t down = divide_up(picture.height, BLOCK), across = divide_up(picture.width, BLOCK);
    parallel_tiles(down * BLOCK, across * BLOCK, BAND_BLOCKS * BLOCK, LINE_PIXELS, threads, [&](Tile tile) {
        const int count = tile.width(), within = int(std::min<int64_t>(count + REACH, picture.width - tile.left));
        std::vector<WideLine> held(REACH + 1);
        auto row = [&](int64_t y) { return held[y % (REACH + 1)].at(0); };
        alignas(64) float found[2][Line::STRIDE], sums[2][LINE_PIXELS]{};
        auto add = [&](const float* a, const float* b, const float* c, const float* d, const float* e) {
            steps::evidence({PLANES(a, WIDE), PLANES(b, WIDE), PLANES(c, WIDE), PLANES(d, WIDE), PLANES(e, WIDE)},
                            {found[0], found[1]}, nullptr, count);
            for (int plane = 0; plane < 2; ++plane)
                for (int x = 0; x < count; ++x) sums[plane][x] += found[plane][x];
        };
        for (int64_t y = tile.top - REACH; y < tile.bottom; ++y) {
            float* newest = row(y + REACH);
            picture.read(std::min(y + REACH, picture.height - 1), tile.left, within, newest, WIDE);
            for (float* plane : {PLANES(newest, WIDE)})
                std::fill(plane + within, plane + count + REACH, plane[within - 1]);
            if (y < tile.top) continue;
            add(row(y), row(y) + 1, row(y) + 4, row(y) + 8, row(y) + REACH);
            add(row(y), row(y + 1), row(y + 4), row(y + 8), row(y + REACH));
            if ((y + 1) % BLOCK) continue;
            for (int plane = 0; plane < 2; ++plane)
                for (int x = 0; x < count; x += BLOCK) {
                    float sum = 0;
                    for (int i = 0; i < BLOCK; ++i) sum += std::exchange(sums[plane][x + i], 0.f);
                    to[(plane * down + y / BLOCK) * across + (tile.left + x) / BLOCK] = sum / (BLOCK * BLOCK);
                }
        }
    });
}
