// The sums over a picture that a block's attention matrix is made from.
#include "lsn_stages.h"

namespace {

// Adds the products of some rows with others to `sums`, lane by lane.
template <int A, int B>
INLINE void add_products(const float* a, const float* b, int count, float* sums, int sums_stride) {
    Vec row_sums[A][B] = {};
    for (int x = 0; x < count; x += LANES)
        REPEAT(i, A)
            REPEAT(j, B) row_sums[i][j] += load(a + i * ROW_PIXELS + x) * load(b + j * ROW_PIXELS + x);
    REPEAT(i, A)
        REPEAT(j, B) {
            float* to = sums + (i * sums_stride + j) * LANES;
            store(to, load(to) + row_sums[i][j]);
        }
}

}  // namespace

// `totals` has a row for each channel: its q with each k of its head, then its q² and k².
EXPORT void lsn_attention_sums(const BlockInput* in, const SeparableWeights* query_key, int64_t heads, const Tile* area,
                               double* totals, int threads) {
    constexpr int QUERIES = 4, KEYS = REGISTERS / 8;
    const int channels = in->channels(), head = channels / heads, stride = head + 2, size = channels * stride;
    const int halo = 1 + in->halo();
    const Matrix<Float32> entry(in->weights), pointwise(query_key->pointwise);
    const auto tiles = tiles_of(*area, ROW_PIXELS - 2 * halo);
    std::vector<double> by_tile(tiles.size() * size);
    parallel_for(tiles.size(), threads, [&](int64_t index) {
        const Tile tile = tiles[index];
        const Window window = Window::around(tile, halo);
        InputRows input(*in, entry, window);
        Separable<Float32> project(pointwise, query_key->depthwise, in->map, window);
        Rows row(channels), projected(2 * channels);
        Operand<Float32> normed(channels);
        Buffer sums(size * LANES);
        for (int64_t y = tile.top - 2; y < tile.bottom; ++y) {
            if (in->map.has_row(y + 1)) {
                input.make(y + 1, row);
                normed.set_normalised(row, channels, window.count);
            }
            project.advance(normed, y + 1, projected);
            if (y < tile.top) continue;
            Size{1, tile.width()}.zero_outside(projected, 2 * channels, 0, {-halo, window.count});
            for (int q = 0; q < channels; ++q) {
                input.prefetch(q, y + 1);
                float* to = sums + q * stride * LANES;
                for (int k = 0; k < head && q % QUERIES == 0; k += KEYS)
                    add_products<QUERIES, KEYS>(projected[q], projected[channels + q / head * head + k], window.count,
                                                to + k * LANES, stride);
                for (int i = 0; i < 2; ++i) {
                    const float* own = projected[i * channels + q];
                    add_products<1, 1>(own, own, window.count, to + (head + i) * LANES, stride);
                }
            }
        }
        for (int i = 0; i < size * LANES; ++i) by_tile[index * size + i / LANES] += sums[i];
    });
    for (size_t i = 0; i < by_tile.size(); ++i) totals[i % size] += by_tile[i];
}
