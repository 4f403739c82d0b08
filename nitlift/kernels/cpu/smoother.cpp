#include "smoother.h"

#include "steps.h"

namespace {

// Planes are STRIDE apart.
template <int STRIDE>
void average(const float* terms, const float* before, const float* centre, const float* after, float* to, int count) {
    steps::averaged({PLANES(centre, STRIDE), PLANES(before, STRIDE), PLANES(after, STRIDE)}, {PLANES(to, STRIDE)},
                    terms, count);
}

// `nearby` is the original at each offset within the texture's reach.
template <int STRIDE>
void restrain(const float* terms, const float* const (&nearby)[9], const float* smoothed, Line& to, int count) {
    steps::restrained({PLANES(nearby[4], STRIDE), PLANES(smoothed, STRIDE), nearby[0], nearby[1], nearby[2],
                       nearby[3], nearby[4], nearby[5], nearby[6], nearby[7], nearby[8]},
                      {PLANES_OF(to)}, terms, count);
}

}  // namespace

Smoother::Smoother(const Smoothing& constants, const Picture& picture, Tile tile)
    : terms(&constants.passes), passes(int(constants.passes)), full_reach((1 << passes) - 1), picture(picture), tile(tile) {
    originals.held.resize(std::min<int64_t>(full_reach + 1, picture.height));
    for (int pass = 0; pass <= passes; ++pass) {
        const int held = pass == 0 ? full_reach + TEXTURE_REACH + 1 : pass == passes ? 1 : (2 << pass) + 1;
        rows[pass].held.resize(std::min<int64_t>(held, picture.height));
        rows[pass].next = std::max<int64_t>(0, tile.top - (full_reach + 1 - (1 << pass)));
    }
}

// Where the picture ends within `reach` of the tile's margin, it is mirrored through its end pixel.
void Smoother::mirror_ends(WideLine& row, int reach) const {
    const int64_t last = picture.width - 1;
    for (auto& plane : row.planes) {
        auto at = [&](int64_t x) -> float& { return plane[MARGIN + x - tile.left]; };
        for (int64_t j = 1; j <= std::min<int64_t>(reach, full_reach - tile.left); ++j)
            at(-j) = 2 * at(0) - at(std::min(j, last));
        for (int64_t j = 1; j <= std::min<int64_t>(reach, tile.right + full_reach - picture.width); ++j)
            at(last + j) = 2 * at(last) - at(std::max<int64_t>(last - j, 0));
    }
}

void Smoother::smooth_along(int64_t y, Line& to) {
    auto first = [&](int reach) { return int(std::max<int64_t>(-reach, -tile.left)); };
    auto stop = [&](int reach) { return int(std::min(tile.right + reach, picture.width) - tile.left); };
    const int left = first(full_reach), right = stop(full_reach);
    picture.read(y, tile.left + left, right - left, wide[1].at(left), WIDE);
    originals[y].read(wide[1].at(0), WIDE, tile.width());
    const int start = left & -LANES;
    steps::to_ycbcr({PLANES(wide[1].at(start), WIDE)}, {PLANES(wide[0].at(start), WIDE)}, terms, right - start);
    WideLine* from = wide;
    for (int distance = 1; distance <= full_reach; distance *= 2) {
        WideLine* target = from == wide + 1 ? wide + 2 : wide + 1;
        mirror_ends(*from, std::max(distance, TEXTURE_REACH * (from == wide)));
        const int reach = full_reach + 1 - 2 * distance, x = first(reach) & -LANES;
        average<WIDE>(terms, from->at(x - distance), from->at(x), from->at(x + distance), target->at(x),
                     stop(reach) - x);
        from = target;
    }
    const float* nearby[2 * TEXTURE_REACH + 1];
    for (int j = -TEXTURE_REACH; j <= TEXTURE_REACH; ++j) nearby[j + TEXTURE_REACH] = wide[0].at(j);
    restrain<WIDE>(terms, nearby, from->at(0), to, tile.width());
}

// A row beyond the picture is mirrored into `spare`.
const float* Smoother::row(int pass, int64_t y, Line& spare) {
    const int64_t last = picture.height - 1, end = std::clamp<int64_t>(y, 0, last);
    if (y == end) return rows[pass][y].planes[0];
    const Line &edge = rows[pass][end], &inner = rows[pass][std::clamp<int64_t>(2 * end - y, 0, last)];
    for (int x = 0; x < tile.width(); x += LANES) spare.put(x, edge[x] + edge[x] - inner[x]);
    return spare.planes[0];
}

void Smoother::advance(int pass, int64_t until) {
    for (int64_t& y = rows[pass].next; y <= std::min(until, picture.height - 1); ++y) {
        if (pass == 0) {
            smooth_along(y, rows[0][y]);
            continue;
        }
        const int distance = 1 << (pass - 1);
        advance(pass - 1, y + distance);
        average<Line::STRIDE>(terms, row(pass - 1, y - distance, spares[0]), rows[pass - 1][y].planes[0],
                             row(pass - 1, y + distance, spares[1]), rows[pass][y].planes[0], tile.width());
    }
}

void Smoother::read(int64_t y, Line& to) {
    advance(passes, y);
    const float* nearby[2 * TEXTURE_REACH + 1];
    for (int j = 0; j <= 2 * TEXTURE_REACH; ++j) nearby[j] = row(0, y + j - TEXTURE_REACH, spares[j]);
    restrain<Line::STRIDE>(terms, nearby, rows[passes][y].planes[0], to, tile.width());
    steps::to_codes({PLANES_OF(to)}, {PLANES_OF(to)}, terms, tile.width());
}

EXPORT void smooth(const float* codes, float* out, int64_t height, int64_t width, const Smoothing* k,
                   int threads) {
    const FloatPicture picture(codes, height, width);
    parallel_tiles(height, width, smoothed_rows(height, width, threads), LINE_PIXELS, threads, [&](Tile tile) {
        Smoother smoother(*k, picture, tile);
        Line line{};
        for (int64_t y = tile.top; y < tile.bottom; ++y) {
            smoother.read(y, line);
            line.write(out + y * width + tile.left, height * width, tile.width());
        }
    });
}
