#include "smoother.h"

#include <utility>

#include "steps.h"

namespace {

constexpr int WIDE = WideLine::STRIDE;

// Planes are STRIDE apart, and those of the result TO_STRIDE.
template <int STRIDE, int TO_STRIDE = STRIDE>
void average(const float* terms, const float* before, const float* centre, const float* after, float* to, int count) {
    steps::averaged({PLANES(centre, STRIDE), PLANES(before, STRIDE), PLANES(after, STRIDE)}, {PLANES(to, TO_STRIDE)},
                    terms, count);
}

// `nearby` is the original at each offset within the texture's reach.
template <int STRIDE>
void restrain(const float* terms, const float* const (&nearby)[9], const float* smoothed, Line& to, int count) {
    steps::restrained({PLANES(nearby[4], STRIDE), PLANES(smoothed, STRIDE), nearby[0], nearby[1], nearby[2], nearby[3],
                       nearby[4], nearby[5], nearby[6], nearby[7], nearby[8]},
                      {PLANES_OF(to)}, terms, count);
}

}  // namespace

TileRows::TileRows(const Picture& picture, Tile tile, int reach, int count)
    : picture(picture), tile(tile), reach(reach), lines(std::min<int64_t>(count, picture.height)), held(count, -1) {}

const WideLine& TileRows::operator[](int64_t y) {
    const uint32_t place = uint32_t(y) % uint32_t(lines.size());
    if (std::exchange(held[place], y) != y)
        picture.read(y, tile.left + first(reach), stop(reach) - first(reach), lines[place].at(first(reach)), WIDE);
    return lines[place];
}

Smoother::Smoother(const Smoothing& constants, TileRows& source)
    : terms(&constants.passes),
      passes(int(constants.passes)),
      full_reach(constants.reach()),
      is_restrained(constants.is_restrained()),
      source(source),
      picture(source.picture),
      tile(source.tile) {
    for (int pass = 0; pass <= passes; ++pass) {
        const int held = pass == 0 && is_restrained ? full_reach + TEXTURE_REACH + 1 : (2 << pass) + 1;
        rows[pass].held.resize(std::min<int64_t>(pass == passes ? 1 : held, picture.height));
    }
}

// Where the picture ends within `reach` of the tile's margin, it is mirrored through its end pixel.
void Smoother::mirror_ends(WideLine& row, int reach) const {
    const int64_t last = picture.width - 1;
    for (auto& plane : row.planes) {
        auto at = [&](int64_t x) -> float& { return plane[WideLine::MARGIN + x - tile.left]; };
        for (int64_t j = 1; j <= std::min<int64_t>(reach, full_reach - tile.left); ++j)
            at(-j) = 2 * at(0) - at(std::min(j, last));
        for (int64_t j = 1; j <= std::min<int64_t>(reach, tile.right + full_reach - picture.width); ++j)
            at(last + j) = 2 * at(last) - at(std::max<int64_t>(last - j, 0));
    }
}

void Smoother::smooth_along(int64_t y, Line& to) {
    const int start = source.first(full_reach) & -LANES;
    steps::to_ycbcr({PLANES(source[y].at(start), WIDE)}, {PLANES(wide[0].at(start), WIDE)}, terms,
                    source.stop(full_reach) - start);
    WideLine* from = wide;
    for (int distance = 1; distance <= full_reach; distance *= 2) {
        WideLine* target = from == wide + 1 ? wide + 2 : wide + 1;
        mirror_ends(*from, std::max(distance, TEXTURE_REACH * (from == wide)));
        const int reach = full_reach + 1 - 2 * distance, x = source.first(reach) & -LANES;
        const float *before = from->at(x - distance), *after = from->at(x + distance);
        if (reach == 0 && !is_restrained)
            return average<WIDE, Line::STRIDE>(terms, before, from->at(0), after, to.planes[0], tile.width());
        average<WIDE>(terms, before, from->at(x), after, target->at(x), source.stop(reach) - x);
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
    for (int x = 0; x < tile.width(); x += LANES)
        spare.put(x, each([&](int c) { return 2 * edge[x][c] - inner[x][c]; }));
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
    for (int pass = 0; pass <= passes; ++pass)
        rows[pass].next = std::max(rows[pass].next, y - (full_reach + 1 - (1 << pass)));
    advance(passes, y);
    const Line* smooth = &rows[passes][y];
    if (is_restrained) {
        const float* nearby[2 * TEXTURE_REACH + 1];
        for (int j = 0; j <= 2 * TEXTURE_REACH; ++j) nearby[j] = row(0, y + j - TEXTURE_REACH, spares[j]);
        restrain<Line::STRIDE>(terms, nearby, smooth->planes[0], to, tile.width());
        smooth = &to;
    }
    steps::to_codes({PLANES_OF(*smooth)}, {PLANES_OF(to)}, terms, tile.width());
}

EXPORT void smooth(const Picture& picture, float* out, const Smoothing* k, int threads) {
    const int64_t height = picture.height, width = picture.width;
    parallel_tiles(height, width, smoothed_rows(height, width, threads), LINE_PIXELS, threads, [&](Tile tile) {
        TileRows source(picture, tile, k->reach(), 1);
        Smoother smoother(*k, source);
        Line line{};
        for (int64_t y = tile.top; y < tile.bottom; ++y) {
            smoother.read(y, line);
            line.write(out + y * width + tile.left, height * width, tile.width());
        }
    });
}
