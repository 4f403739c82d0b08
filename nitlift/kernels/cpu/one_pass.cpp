// `Backend.render` for a model that is a LUT, with no picture between its steps.
#include <optional>
#include <utility>

#include "lut.h"
#include "smoother.h"
#include "steps.h"

namespace {

// The bright branch's map. A null `values` leaves out the grain and highlight steps.
struct Stops {
    const float* values;
    int64_t height, width;
};

// `highlights.enlarged`, down one tile.
class Enlarger {
  public:
    Enlarger(Stops stops, const Picture& picture, Tile tile) : stops(stops), height(picture.height) {
        for (int x = 0; x < tile.width(); ++x) columns[x] = place(tile.left + x, picture.width, stops.width);
    }

    void read(int64_t y, float* to, int count) {
        const Place at = place(y, height, stops.height);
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
        if (std::exchange(held[y % 2], y) != y)
            for (int x = 0; x < count; ++x) {
                const float* values = stops.values + y * stops.width;
                const auto [before, after, share] = columns[x];
                rows[y % 2][x] = values[before] + share * (values[after] - values[before]);
            }
        return rows[y % 2];
    }

    const Stops stops;
    const int64_t height;
    Place columns[LINE_PIXELS];
    float rows[2][LINE_PIXELS];
    int held[2] = {-1, -1};
};

struct OnePass {
    const Smoothing* debanding;  // may be null
    const Lut* lut;
    const Smoothing* degraining;
    Stops stops;
    const float* terms;
    const float* matte;  // may be null

    // Calls give(y, nits) for each row.
    template <class Give>
    void render(const Picture& picture, Tile tile, const Give& give) const {
        std::optional<Smoother> debander, degrainer;
        std::optional<Enlarger> enlarger;
        if (debanding) debander.emplace(*debanding, picture, tile);
        if (stops.values) degrainer.emplace(*degraining, picture, tile), enlarger.emplace(stops, picture, tile);
        Line plain{}, seen{}, read_at{}, nits{};
        float held[LINE_PIXELS]{}, added[LINE_PIXELS]{};
        const int count = tile.width();
        for (int64_t y = tile.top; y < tile.bottom; ++y) {
            if (debander) {
                debander->read(y, seen);
            } else {
                picture.read_line(y, tile.left, count, plain);
                for (int x = 0; x < count; x += LANES) seen.put(x, unit_range(plain[x]));
            }
            if (degrainer) {
                degrainer->read(y, read_at);
                steps::gain_codes({PLANES_OF(seen), PLANES_OF(read_at)}, {PLANES_OF(read_at)}, nullptr, count);
            }
            lut->interpolate(degrainer ? read_at : seen, nits, count);
            follow<SignedGamma>(nits, nits, count);  // the finish stage clips what is negative
            if (degrainer) {
                enlarger->read(y, added, count);
                steps::relit({PLANES_OF(seen), PLANES_OF(read_at), PLANES_OF(nits), added}, {PLANES_OF(nits)}, nullptr,
                             count);
            }
            if (matte) std::copy_n(matte + y * picture.width + tile.left, count, held);
            const Line& codes = debander ? debander->original(y) : plain;
            steps::finish({PLANES_OF(codes), PLANES_OF(nits), held}, {PLANES_OF(nits)}, terms, count);
            give(y, nits);
        }
    }
};

}  // namespace

EXPORT void one_pass_nits(const float* codes, float* nits, int64_t height, int64_t width, const Smoothing* debanding,
                          const Lut* lut, const Smoothing* degraining, const float* stops, int64_t stops_height,
                          int64_t stops_width, const float* terms, const float* matte, int threads) {
    const OnePass pass{debanding, lut, degraining, {stops, stops_height, stops_width}, terms, matte};
    const FloatPicture picture(codes, height, width);
    parallel_tiles(height, width, smoothed_rows(height, width, threads), LINE_PIXELS, threads, [&](Tile tile) {
        pass.render(picture, tile, [&](int64_t y, const Line& line) {
            line.write(nits + y * width + tile.left, height * width, tile.width());
        });
    });
}

EXPORT void one_pass_planes(const Planes* sdr, const float* max_code, const Planes* pq, const Smoothing* debanding,
                            const Lut* lut, const Smoothing* degraining, const float* stops, int64_t stops_height,
                            int64_t stops_width, const float* terms, const float* matte, int threads) {
    const OnePass pass{debanding, lut, degraining, {stops, stops_height, stops_width}, terms, matte};
    const PlanePicture picture(*sdr, 0, *max_code);
    const int64_t rows = smoothed_rows(sdr->height, sdr->width, threads);
    parallel_tiles(sdr->height, sdr->width, rows, PlaneWriter::MAX_WIDTH, threads, [&](Tile tile) {
        PlaneWriter writer(*pq, tile);
        pass.render(picture, writer.needed, [&](int64_t y, Line& line) {
            follow<PqEncode>(line, line, writer.needed.width());
            writer.write(y, line);
        });
    });
}
