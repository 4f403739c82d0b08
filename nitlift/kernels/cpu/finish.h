// nitlift/pipeline/finish.py, step for step, on a line.
#pragma once

#include "line.h"

struct FinishConstants {
    float bt709_to_bt2020[9], rgb_to_lms[9], lms_to_ictcp[9], ictcp_to_lms[9], lms_to_rgb[9], to_gamut[9],
        from_gamut[9], luma[3];
    float white_nits, model_scale, peak_nits, knee_nits, strength, saturation, lift, lift_knee;
    float min_gain, max_gain[2], chroma_ratio[2], hue_slope[2], clipped_code, gamut_slack, tiny;
};

// Each thread needs its own.
class Finish : FinishConstants {
  public:
    explicit Finish(const FinishConstants& constants);

    // `nits` are the model's, and become the result. `matte` may be null.
    void operator()(const Line& codes, Line& nits, const float* matte, int count);

  private:
    void limit_model(Line& nits, int count) const;
    Pixels guard_colour(Pixels model, Pixels source, Vec top_code) const;
    Pixels overshoot(Pixels rgb) const;
    Pixels fit_display(Pixels colour, Pixels rgb) const;

    // Light is linear BT.709 with white at 1.
    float light_to_nits[9], light_to_luminance[3], light_to_lms[9], light_to_gamut[9], lms_to_gamut[9];
    Line light{}, source{};
    alignas(64) float top_codes[LINE_PIXELS]{}, shares[LINE_PIXELS]{};
};
