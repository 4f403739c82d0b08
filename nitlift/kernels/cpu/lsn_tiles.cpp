// Covering the wanted part of a feature map with tiles.
#include "feature_maps.h"

namespace {

constexpr int BAND_ROWS = 8;
constexpr int START_ROWS = 3;  // what it costs to start a tile, in rows of work
constexpr int TILES_DOWN = 4, MIN_TILE_ROWS = 48, MAX_TILE_ROWS = 128;

Rect joined(Rect a, Rect b) {
    return {std::min(a.top, b.top), std::min(a.left, b.left), std::max(a.bottom, b.bottom), std::max(a.right, b.right)};
}

int64_t cost(Rect tile) { return (tile.height() + START_ROWS) * Window::around(tile, 2).count; }

// The bounds of the wanted pixels in `area`. They have no width if there are none.
Rect wanted_in(const Need& need, int64_t cell_pixels, Rect area) {
    auto first = [&](int64_t pixel) { return std::max<int64_t>(0, pixel) / cell_pixels; };
    auto last = [&](int64_t pixel, int64_t cells) { return std::min(cells, divide_up(pixel, cell_pixels)); };
    const Rect near{first(area.top - need.reach), first(area.left - need.reach),
                    last(area.bottom + need.reach, need.height), last(area.right + need.reach, need.width)};
    Rect marked{near.bottom, near.right, near.top, near.left};
    for (int64_t y = near.top; y < near.bottom; ++y) {
        const int32_t* row = need.cells + y * need.width;
        int64_t left = near.left, right = near.right;
        while (left < right && !row[left]) ++left;
        while (left < right && !row[right - 1]) --right;
        if (left < right) marked = joined(marked, {y, left, y + 1, right});
    }
    if (marked.width() <= 0) return {};
    return {std::max(area.top, marked.top * cell_pixels - need.reach),
            std::max(area.left, marked.left * cell_pixels - need.reach),
            std::min(area.bottom, marked.bottom * cell_pixels + need.reach),
            std::min(area.right, marked.right * cell_pixels + need.reach)};
}

}  // namespace

// Strips of the full width that a scratch row allows, and down each, bands that are joined while that costs less.
std::vector<Rect> Need::tiles(Size map, int max_width) const {
    const int64_t cell_pixels = map.height / height;
    const Rect all = wanted_in(*this, cell_pixels, {0, 0, map.height, map.width});
    const int64_t max_rows = std::clamp<int64_t>(all.height() / TILES_DOWN, MIN_TILE_ROWS, MAX_TILE_ROWS);
    std::vector<Rect> tiles;
    for (int64_t left = all.left; left < all.right; left += max_width) {
        const size_t earlier = tiles.size();
        for (int64_t top = all.top; top < all.bottom; top += BAND_ROWS) {
            const Rect band =
                wanted_in(*this, cell_pixels,
                          {top, left, std::min(all.bottom, top + BAND_ROWS), std::min(all.right, left + max_width)});
            if (!band.width()) continue;
            if (tiles.size() > earlier && tiles.back().height() < max_rows &&
                cost(joined(tiles.back(), band)) <= cost(tiles.back()) + cost(band))
                tiles.back() = joined(tiles.back(), band);
            else
                tiles.push_back(band);
        }
    }
    std::stable_sort(tiles.begin(), tiles.end(), [](Rect a, Rect b) { return cost(a) > cost(b); });
    return tiles;
}
