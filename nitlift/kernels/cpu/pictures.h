// Pictures in memory, as floats or as the integer planes of nitlift/colour/ycbcr.py, read and written by lines.
#pragma once

#include "line.h"

// R'G'B' that can be read in any order.
struct Picture {
    int64_t height, width;

    static constexpr int MAX_COUNT = LINE_PIXELS + 64;

    // Pixels within the picture, to planes that lie `stride` apart and have room for 32 more, or for a whole line.
    virtual void read(int64_t y, int64_t left, int count, float* to, int stride) const = 0;

    void read_line(int64_t y, int64_t left, int count, Line& to) const {
        read(y, left, count, to.planes[0], Line::STRIDE);
    }

  protected:
    Picture(int64_t height, int64_t width) : height(height), width(width) {}
    ~Picture() = default;
};

struct FloatPicture final : Picture {
    const float* values;

    FloatPicture(const float* values, int64_t height, int64_t width) : Picture(height, width), values(values) {}
    void read(int64_t y, int64_t left, int count, float* to, int stride) const override {
        for (int c = 0; c < 3; ++c) {
            const float* row = values + (c * height + y) * width + left;
            std::copy_n(row, count, to + c * stride);
            prefetch(row, width, count);
        }
    }
};

struct Planes {
    void* data[3];
    int64_t row_stride[3];  // in samples
    int64_t height, width, chroma_height, chroma_width, sample_bytes, subsampling[2];
    float siting[2], zero_code[3], max_code;
    float to_rgb[9], to_codes[9];
    float thresholds[8][8];  // added before rounding down

    template <class Sample>
    Sample* row(int plane, int64_t y) const {
        return static_cast<Sample*>(data[plane]) + y * row_stride[plane];
    }
};

struct PlanePicture final : Picture {
    const Planes p;
    const float low, high;  // the signal is clipped to these

    explicit PlanePicture(const Planes& planes, float low = -INFINITY, float high = INFINITY)
        : Picture(planes.height, planes.width), p(planes), low(low), high(high) {}
    void read(int64_t y, int64_t left, int count, float* to, int stride) const override;
};

// Writes one tile of int16 planes. It starts on an even row and column, and is at most MAX_WIDTH wide.
class PlaneWriter {
  public:
    static constexpr int MAX_WIDTH = LINE_PIXELS - 2;

    PlaneWriter(const Planes& planes, Tile tile);

    // The pixels that its chroma draws on.
    const Tile needed;

    // Takes each row of `needed` in turn, and spoils it.
    void write(int64_t y, Line& signal);

  private:
    void write_chroma(int64_t y, const Line& codes);
    void quantise(int plane, int64_t y, int64_t left, const float* codes, int count) const;

    const Planes p;
    const Tile tile;
    Line above{}, middle{};
    float thresholds[8][LINE_PIXELS + 8];
};
