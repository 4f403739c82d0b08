// `Backend.render` for a model that is a LUT, with no picture between its steps.
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "lut.h"
#include "smoother.h"
#include "steps.h"

// Coarse planes of the picture.
struct Map {
    const float* values;
    int64_t height, width;
};

// `highlights.enlarged` for one plane, down one tile.
class Enlarger {
  public:
    Enlarger(Map planes, int plane, const Picture& picture, Tile tile)
        : map{planes.values + plane * planes.height * planes.width, planes.height, planes.width},
          height(picture.height) {
        for (int x = 0; x < tile.width(); ++x) columns[x] = place(tile.left + x, picture.width, map.width);
    }

    void read(int64_t y, float* to, int count) {
        const Place at = place(y, height, map.height);
        const float *above = row(at.before, count), *below = row(at.after, count);
        for (int x = 0; x < count; ++x) to[x] = above[x] + at.share * (below[x] - above[x]);
    }

  private:
    struct Place {
        int before, after;
        float share;
    };

    static Place place(int64_t pixel, int64_t pixels, int64_t size) {
        const double at = std::max(0., (pixel + 0.5) * size / pixels - 0.5);
        return {int(at), std::min(int(at) + 1, int(size) - 1), float(at - int(at))};
    }

    const float* row(int y, int count) {
        float* to = rows[y % 2];
        if (std::exchange(held[y % 2], y) == y) return to;
        const float* values = map.values + y * map.width;
        if (std::all_of(values + columns[0].before, values + columns[count - 1].after + 1, std::logical_not<>()))
            return std::fill_n(to, count, 0.f) - count;
        for (int x = 0; x < count; ++x) {
            const auto [before, after, share] = columns[x];
            to[x] = values[before] + share * (values[after] - values[before]);
        }
        return to;
    }

    const Map map;
    const int64_t height;
    Place columns[LINE_PIXELS];
    float rows[2][LINE_PIXELS];
    int held[2] = {-1, -1};
};

template <class Of>
INLINE bool in_any_pixel(int count, const Of& is_so) {
    IntVec any{};
    for (int x = 0; x < count; x += LANES) any |= is_so(x);
    return in_any_lane(any);
}

struct OnePass {
    const Smoothing* debanding;  // may be null
    const Map* detail;           // may be null
    const Lut* lut;
    const Smoothing* degraining;
    const Map *stops, *rim, *graphics;  // null leaves out the grain step and the lights
    const float* light_terms;
    const float* terms;
    const float* matte;  // may be null

    // Calls give(y, nits) for each row.
    template <class Give>
    void render(const Picture& picture, Tile tile, const Give& give) const {
        const int ahead = debanding ? debanding->reach() : 0, behind = stops ? degraining->reach() : 0;
        TileRows source(picture, tile, std::max(ahead, behind), std::max(ahead, behind) + behind + 1);
        std::unique_ptr<Smoother> debander, degrainer;  // too large for a thread's stack
        std::optional<Enlarger> kept_shares;
        std::vector<Enlarger> enlargers;
        if (debanding) debander = std::make_unique<Smoother>(*debanding, source);
        if (detail) kept_shares.emplace(*detail, 0, picture, tile);
        if (stops) {
            degrainer = std::make_unique<Smoother>(*degraining, source), enlargers.reserve(6);
            for (auto [map, plane] : {std::pair{stops, 0}, {stops, 1}, {rim, 0}, {rim, 1}, {rim, 2}, {graphics, 0}})
                enlargers.emplace_back(*map, plane, picture, tile);
        }
        Line seen{}, read_at{}, nits{}, added{};
        std::unique_ptr<Line> bar_nits;
        float held[LINE_PIXELS]{}, maps[6][LINE_PIXELS]{}, zeros[LINE_PIXELS]{}, kept[LINE_PIXELS];
        std::fill_n(kept, LINE_PIXELS, 1.f);
        const int count = tile.width();
        auto is_debanded = [&](int x) { return load(kept + x) < 1; };
        auto is_relit = [&](int x) { return largest(seen[x]) > steps::LEAST_RELIT_CODE; };
        auto is_lit = [&](int x) { return load(maps[0] + x) + load(maps[1] + x) > 0; };
        auto is_black = [&](const float* red, int stride) {
            auto is_above = [&](int x) {
                return largest(each([&](int c) { return vabs(load(red + c * stride + x)); })) > 0;
            };
            return red[0] == 0 && !in_any_pixel(count, is_above);
        };
        for (int64_t y = tile.top; y < tile.bottom; ++y) {
            if (kept_shares) kept_shares->read(y, kept, count);
            if (debander && (!kept_shares || in_any_pixel(count, is_debanded))) debander->read(y, seen);
            if (!debander || kept_shares)
                steps::with_detail({PLANES_OF(seen), PLANES(source[y].at(0), WideLine::STRIDE), kept},
                                   {PLANES_OF(seen)}, nullptr, count);
            // The rows of a letterbox bar are all alike.
            const bool is_bar =
                !matte && is_black(source[y].at(0), WideLine::STRIDE) && is_black(seen.planes[0], Line::STRIDE);
            if (is_bar && bar_nits) {
                give(y, nits = *bar_nits);
                continue;
            }
            const bool relights = degrainer && in_any_pixel(count, is_relit);
            if (relights) {
                degrainer->read(y, read_at);
                steps::gain_codes({PLANES_OF(seen), PLANES_OF(read_at)}, {PLANES_OF(read_at)}, nullptr, count);
            }
            lut->interpolate(relights ? read_at : seen, nits, count);
            follow<SignedGamma>(nits, nits, count);  // the finish stage clips what is negative
            for (int i = 0; i < 2 && relights; ++i) enlargers[i].read(y, maps[i], count);
            const bool adds = relights && in_any_pixel(count, is_lit);
            if (adds) {
                for (int i = 2; i < 6; ++i) enlargers[i].read(y, maps[i], count);
                steps::added_light({PLANES_OF(read_at), maps[0], maps[1], maps[2], maps[3], maps[4], maps[5]},
                                   {PLANES_OF(added)}, light_terms, count);
            }
            auto plane = [&](int i) { return adds ? added.planes[i] : zeros; };
            if (relights)
                steps::relit({PLANES_OF(seen), PLANES_OF(read_at), PLANES_OF(nits), plane(0)}, {PLANES_OF(nits)},
                             nullptr, count);
            if (matte) std::copy_n(matte + y * picture.width + tile.left, count, held);
            steps::finish({PLANES(source[y].at(0), WideLine::STRIDE), PLANES_OF(nits), held, plane(1), plane(2)},
                          {PLANES_OF(nits)}, terms, count);
            if (is_bar) bar_nits = std::make_unique<Line>(nits);
            give(y, nits);
        }
    }
};

EXPORT void one_pass_nits(const Picture& sdr, float* nits, const OnePass& pass, int threads) {
    const int64_t height = sdr.height, width = sdr.width;
    parallel_tiles(height, width, smoothed_rows(height, width, threads), LINE_PIXELS, threads, [&](Tile tile) {
        pass.render(sdr, tile, [&](int64_t y, const Line& line) {
            line.write(nits + y * width + tile.left, height * width, tile.width());
        });
    });
}

EXPORT void one_pass_planes(const Picture& sdr, const Picture& pq, const OnePass& pass, int threads) {
    const int64_t rows = smoothed_rows(sdr.height, sdr.width, threads);
    parallel_tiles(sdr.height, sdr.width, rows, PlaneWriter::MAX_WIDTH, threads, [&](Tile tile) {
        PlaneWriter writer(pq, tile);
        pass.render(sdr, writer.needed, [&](int64_t y, Line& line) {
            follow<PqEncode>(line, line, writer.needed.width());
            writer.write(y, line);
        });
    });
}
