// Between a host's interleaved pixels, in rows from the bottom, and the worker's float planes, in rows from the top.
#pragma once

#include <algorithm>
#include <cstdint>

struct Rect {
    int64_t x1 = 0, y1 = 0, x2 = 0, y2 = 0;

    int64_t width() const { return x2 - x1; }
    int64_t height() const { return y2 - y1; }
    bool empty() const { return x2 <= x1 || y2 <= y1; }
    bool operator==(const Rect& o) const { return x1 == o.x1 && y1 == o.y1 && x2 == o.x2 && y2 == o.y2; }
    Rect operator&(const Rect& o) const {
        return {std::max(x1, o.x1), std::max(y1, o.y1), std::min(x2, o.x2), std::min(y2, o.y2)};
    }
};

enum class Depth { kByte, kShort, kHalf, kFloat };

struct Pixels {
    char* data = nullptr;
    int64_t row_bytes = 0;  // may be negative
    Rect bounds;
    Depth depth = Depth::kFloat;
    int components = 4;  // 1 is alpha alone
    int64_t step = 1;    // from one pixel to the next, for reading

    // Every `step`th pixel of every `step`th row, from the top left.
    Pixels sample(int64_t step) const;
};

// Red, green, blue and, with `has_alpha`, alpha.
struct Planes {
    float* data;
    Rect bounds;
    bool has_alpha;
};

// Planes are zero where there are no pixels. Alpha alone is read as grey. Returns whether all colour is finite.
bool read_pixels(const Pixels& from, const Planes& to, bool unpremultiply);
// Pixels of `window` are zero where there are no planes.
void write_pixels(const Planes& from, const Pixels& to, const Rect& window, bool premultiply);
// Magenta stripes and the words NITLIFT ERROR, which nobody can take for a picture.
void paint_error(const Pixels& to, const Rect& window);
