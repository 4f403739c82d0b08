#include "deband.h"

namespace {

struct FadeOut {
    float slope, offset;

    FadeOut(const float* limits, float top) : slope(top / (limits[0] - limits[1])), offset(-slope * limits[1]) {}
    INLINE Vec operator()(Vec x, float top) const { return clamp(x * slope + offset, 0.f, top); }
};

// Planes are STRIDE apart.
template <int STRIDE>
void smooth(const float* limits, const float* before, const float* centre, const float* after, float* to, int count) {
    const FadeOut fade_out(limits, 0.25f);
    for (int x = 0; x < count; x += LANES) {
        const Pixels middle = load_planes(centre + x, STRIDE, LANES);
        const Pixels back = load_planes(before + x, STRIDE, LANES) - middle;
        const Pixels ahead = load_planes(after + x, STRIDE, LANES) - middle;
        const Vec step = largest(each([&](int c) { return vmax(vabs(back[c]), vabs(ahead[c])); }));
        store_planes(to + x, STRIDE, middle + (back + ahead) * fade_out(step, 0.25f), LANES);
    }
}

// `nearby` is the original at each offset within the texture's reach.
template <int STRIDE, int COUNT>
void limit_change(const DebandConstants& k, const float* const (&nearby)[COUNT], const float* smoothed, Line& to,
                  int count) {
    const FadeOut fade_out(k.texture_limits, 1.f);
    const float most = k.max_change;
    for (int x = 0; x < count; x += LANES) {
        Vec texture[2] = {-vabs(load(nearby[COUNT - 1] + x) - load(nearby[0] + x)), {}};
#pragma GCC unroll 8
        for (int j = 1; j < COUNT; ++j) texture[j % 2] += vabs(load(nearby[j] + x) - load(nearby[j - 1] + x));
        const Pixels original = load_planes(nearby[COUNT / 2] + x, STRIDE, LANES);
        const Pixels change = load_planes(smoothed + x, STRIDE, LANES) - original;
        const Vec share = fade_out(texture[0] + texture[1], 1.f);
        to.put(x, original + each([&](int c) { return clamp(change[c], -most, most); }) * share);
    }
}

}  // namespace

Debander::Debander(const DebandConstants& constants, const Picture& picture, Tile tile)
    : k(constants), picture(picture), tile(tile) {
    originals.held.resize(std::min<int64_t>(REACH + 1, picture.height));
    for (int pass = 0; pass <= PASSES; ++pass) {
        const int held = pass == 0 ? REACH + TEXTURE_REACH + 1 : pass == PASSES ? 1 : (2 << pass) + 1;
        rows[pass].held.resize(std::min<int64_t>(held, picture.height));
        rows[pass].next = std::max<int64_t>(0, tile.top - (REACH + 1 - (1 << pass)));
    }
}

// Where the picture ends within `reach` of the tile's margin, it is mirrored through its end pixel.
void Debander::mirror_ends(WideLine& row, int reach) const {
    const int64_t last = picture.width - 1;
    for (auto& plane : row.planes) {
        auto at = [&](int64_t x) -> float& { return plane[MARGIN + x - tile.left]; };
        for (int64_t j = 1; j <= std::min<int64_t>(reach, REACH - tile.left); ++j)
            at(-j) = 2 * at(0) - at(std::min(j, last));
        for (int64_t j = 1; j <= std::min<int64_t>(reach, tile.right + REACH - picture.width); ++j)
            at(last + j) = 2 * at(last) - at(std::max<int64_t>(last - j, 0));
    }
}

void Debander::deband_along(int64_t y, Line& to) {
    auto first = [&](int reach) { return int(std::max<int64_t>(-reach, -tile.left)); };
    auto stop = [&](int reach) { return int(std::min(tile.right + reach, picture.width) - tile.left); };
    const int left = first(REACH), right = stop(REACH);
    picture.read(y, tile.left + left, right - left, wide[1].at(left), WIDE);
    originals[y].read(wide[1].at(0), WIDE, tile.width());
    const Transform to_ycbcr(k.to_ycbcr);
    for (int x = left & -LANES; x < right; x += LANES)
        store_planes(wide[0].at(x), WIDE, to_ycbcr(unit_range(load_planes(wide[1].at(x), WIDE, LANES))), LANES);
    WideLine* from = wide;
    for (int distance = 1; distance <= REACH; distance *= 2) {
        WideLine* target = from == wide + 1 ? wide + 2 : wide + 1;
        mirror_ends(*from, std::max(distance, TEXTURE_REACH * (from == wide)));
        const int reach = REACH + 1 - 2 * distance, x = first(reach) & -LANES;
        smooth<WIDE>(k.step_limits, from->at(x - distance), from->at(x), from->at(x + distance), target->at(x),
                     stop(reach) - x);
        from = target;
    }
    const float* nearby[2 * TEXTURE_REACH + 1];
    for (int j = -TEXTURE_REACH; j <= TEXTURE_REACH; ++j) nearby[j + TEXTURE_REACH] = wide[0].at(j);
    limit_change<WIDE>(k, nearby, from->at(0), to, tile.width());
}

// A row beyond the picture is mirrored into `spare`.
const float* Debander::row(int pass, int64_t y, Line& spare) {
    const int64_t last = picture.height - 1, end = std::clamp<int64_t>(y, 0, last);
    if (y == end) return rows[pass][y].planes[0];
    const Line &edge = rows[pass][end], &inner = rows[pass][std::clamp<int64_t>(2 * end - y, 0, last)];
    for (int x = 0; x < tile.width(); x += LANES) spare.put(x, edge[x] + edge[x] - inner[x]);
    return spare.planes[0];
}

void Debander::advance(int pass, int64_t until) {
    for (int64_t& y = rows[pass].next; y <= std::min(until, picture.height - 1); ++y) {
        if (pass == 0) {
            deband_along(y, rows[0][y]);
            continue;
        }
        const int distance = 1 << (pass - 1);
        advance(pass - 1, y + distance);
        smooth<Line::STRIDE>(k.step_limits, row(pass - 1, y - distance, spares[0]), rows[pass - 1][y].planes[0],
                             row(pass - 1, y + distance, spares[1]), rows[pass][y].planes[0], tile.width());
    }
}

void Debander::read(int64_t y, Line& to) {
    advance(PASSES, y);
    const float* nearby[2 * TEXTURE_REACH + 1];
    for (int j = 0; j <= 2 * TEXTURE_REACH; ++j) nearby[j] = row(0, y + j - TEXTURE_REACH, spares[j]);
    limit_change<Line::STRIDE>(k, nearby, rows[PASSES][y].planes[0], to, tile.width());
    const Transform to_rgb(k.to_rgb);
    for (int x = 0, count = tile.width(); x < count; x += LANES) to.put(x, unit_range(to_rgb(to[x])));
}

EXPORT void deband(const float* codes, float* out, int64_t height, int64_t width, const DebandConstants* k,
                   int threads) {
    const FloatPicture picture(codes, height, width);
    parallel_tiles(height, width, debanded_rows(height, width, threads), LINE_PIXELS, threads, [&](Tile tile) {
        Debander debander(*k, picture, tile);
        Line line{};
        for (int64_t y = tile.top; y < tile.bottom; ++y) {
            debander.read(y, line);
            line.write(out + y * width + tile.left, height * width, tile.width());
        }
    });
}
