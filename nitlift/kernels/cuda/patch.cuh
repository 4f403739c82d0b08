// A block's part of a feature map: ROWS x COLUMNS pixels, a thread for each. Those within BORDER of its edge are only
// read. Feature maps are (channels, height, width), in float32.
constexpr int PIXELS = ROWS * COLUMNS;

struct Place {
    int x, y, offset;
    bool in_picture, is_written;

    __device__ __forceinline__ Place(int pixel, int height, int width) {
        const int column = pixel % COLUMNS - BORDER, row = pixel / COLUMNS - BORDER;
        x = blockIdx.x * (COLUMNS - 2 * BORDER) + column;
        y = blockIdx.y * (ROWS - 2 * BORDER) + row;
        offset = y * width + x;
        in_picture = x >= 0 && x < width && y >= 0 && y < height;
        is_written = in_picture && column >= 0 && column < COLUMNS - 2 * BORDER && row >= 0 && row < ROWS - 2 * BORDER;
    }
};

// The pixel under a tap of a 3x3 filter. In the border it is any pixel, as that result is dropped.
__device__ __forceinline__ int tapped(int pixel, int tap) {
    return min(max(pixel + BORDER * ((tap / 3 - 1) * COLUMNS + tap % 3 - 1), 0), PIXELS - 1);
}
