// Pictures in memory, as floats or as the integer planes of nitlift/colour/ycbcr.py, read and written by lines.
#pragma once

#include "line.h"

// Samples of 4 bytes are R'G'B' floats, and smaller ones are Y'CbCr codes.
struct Picture {
    void* data[3];
    int64_t row_stride[3];  // in samples
    int64_t height, width, chroma_height, chroma_width, sample_bytes, subsampling[2];
    float low, high;  // R'G'B' that is made from codes is clipped to these
    float siting[2], zero_code[3], max_code;
    float to_rgb[9], to_codes[9];
    float thresholds[8][8];  // added before rounding down

    static constexpr int MAX_COUNT = LINE_PIXELS + 64;

    template <class Sample>
    Sample* row(int plane, int64_t y) const {
        return static_cast<Sample*>(data[plane]) + y * row_stride[plane];
    }

    // R'G'B' within the picture, to planes that lie `stride` apart and have room for 32 more, or for a whole line.
    void read(int64_t y, int64_t left, int count, float* to, int stride) const;

    void read_line(int64_t y, int64_t left, int count, Line& to) const {
        read(y, left, count, to.planes[0], Line::STRIDE);
    }
};

// Writes one tile of int16 planes. It starts on an even row and column, and is at most MAX_WIDTH wide.
class PlaneWriter {
  public:
    static constexpr int MAX_WIDTH = LINE_PIXELS - 2;

    PlaneWriter(const Picture& planes, Tile tile);

    // The pixels that its chroma draws on.
    const Tile needed;

    // Takes each row of `needed` in turn, and spoils it.
    void write(int64_t y, Line& signal);

  private:
    void write_chroma(int64_t y, const Line& codes);
    void quantise(int plane, int64_t y, int64_t left, const float* codes, int count) const;

    const Picture p;
    const Tile tile;
    Line above{}, middle{};
    float thresholds[8][LINE_PIXELS + 8];
};
