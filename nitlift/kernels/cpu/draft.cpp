// nitlift/pipeline/draft_pass.py: debanding, the LUT and the finish stage, with no picture between them.
#include <optional>

#include "curves.h"
#include "deband.h"
#include "finish.h"
#include "lut.h"

namespace {

struct Draft {
    const DebandConstants* deband;  // may be null
    const Lut* lut;
    const FinishConstants* finish;
    const float* matte;  // may be null

    // Calls give(y, nits) for each row.
    template <class Give>
    void render(const Picture& picture, Tile tile, const Give& give) const {
        std::optional<Debander> debander;
        if (deband) debander.emplace(*deband, picture, tile);
        Finish finished(*finish);
        Line plain{}, line{};
        float held[LINE_PIXELS]{};
        const int count = tile.width();
        for (int64_t y = tile.top; y < tile.bottom; ++y) {
            debander ? debander->read(y, line) : picture.read_line(y, tile.left, count, plain);
            const Line& codes = debander ? debander->original(y) : plain;
            lut->interpolate(debander ? line : codes, line, count);
            follow<SignedGamma>(line, line, count);  // the finish stage clips what is negative
            if (matte) std::copy_n(matte + y * picture.width + tile.left, count, held);
            finished(codes, line, matte ? held : nullptr, count);
            give(y, line);
        }
    }
};

}  // namespace

EXPORT void draft_nits(const float* codes, float* nits, int64_t height, int64_t width, const DebandConstants* deband,
                       const Lut* lut, const FinishConstants* finish, const float* matte, int threads) {
    const Draft draft{deband, lut, finish, matte};
    const FloatPicture picture(codes, height, width);
    parallel_tiles(height, width, debanded_rows(height, width, threads), LINE_PIXELS, threads, [&](Tile tile) {
        draft.render(picture, tile, [&](int64_t y, const Line& line) {
            line.write(nits + y * width + tile.left, height * width, tile.width());
        });
    });
}

EXPORT void draft_planes(const Planes* sdr, const float* max_code, const Planes* pq, const DebandConstants* deband,
                         const Lut* lut, const FinishConstants* finish, const float* matte, int threads) {
    const Draft draft{deband, lut, finish, matte};
    const PlanePicture picture(*sdr, 0, *max_code);
    const int64_t rows = debanded_rows(sdr->height, sdr->width, threads);
    parallel_tiles(sdr->height, sdr->width, rows, PlaneWriter::MAX_WIDTH, threads, [&](Tile tile) {
        PlaneWriter writer(*pq, tile);
        draft.render(picture, writer.needed, [&](int64_t y, Line& line) {
            follow<PqEncode>(line, line, writer.needed.width());
            writer.write(y, line);
        });
    });
}
