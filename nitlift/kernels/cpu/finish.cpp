// nitlift/steps/finish.py, on whole pictures.
#include "steps.h"

// `matte` may be null, and `out` may be `model_nits`.
EXPORT void finish(const float* codes, const float* model_nits, const float* matte, float* out, int64_t pixels,
                   const float* terms, int threads) {
    parallel_spans(pixels, 128 * LINE_PIXELS, threads, [=](int64_t begin, int64_t end) {
        Line sdr{}, nits{};
        float held[LINE_PIXELS]{};
        for (int64_t i = begin; i < end; i += LINE_PIXELS) {
            const int count = int(std::min<int64_t>(LINE_PIXELS, end - i));
            sdr.read(codes + i, pixels, count);
            nits.read(model_nits + i, pixels, count);
            if (matte) std::copy_n(matte + i, count, held);
            steps::finish({PLANES_OF(sdr), PLANES_OF(nits), held}, {PLANES_OF(nits)}, terms, count);
            nits.write(out + i, pixels, count);
        }
    });
}
