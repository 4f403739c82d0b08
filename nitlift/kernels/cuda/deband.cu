// One direction of nitlift.pipeline.deband: along rows into Y'CbCr or, with DOWN, along columns and back to R'G'B'.
// The arithmetic is derived from the torch definition, and this file only brings each pixel its neighbours.
// A block has LINES lines of LENGTH pixels, of which HALO at each end are only read.
constexpr int STEP = DOWN ? LINES : 1, CELLS = LINES * LENGTH;

// The pixel `offset` along from `at`, in a line that ends at `last` and is mirrored through its end pixels.
__device__ __forceinline__ float neighbour(const float* plane, int cell, int along, int at, int offset, int last) {
    auto read = [&](int place) {
        const int held = min(max(along + place - at, 0), LENGTH - 1);  // past the halo, any value will do
        return plane[cell + (held - along) * STEP];
    };
    const int place = at + offset, nearest = min(max(place, 0), last);
    return place == nearest ? read(place) : 2 * read(nearest) - read(min(max(2 * nearest - place, 0), last));
}

extern "C" __global__ void __launch_bounds__(LENGTH) deband(const float* picture, float* result, int height, int width) {
    __shared__ float smooth[3][CELLS], luma[CELLS];
    const int last = (DOWN ? height : width) - 1, lines = DOWN ? width : height, plane = height * width;
    const int first_at = int(DOWN ? blockIdx.y : blockIdx.x) * (LENGTH - 2 * HALO) - HALO;
    const int first_line = (DOWN ? blockIdx.x : blockIdx.y) * LINES;

    // Threads that are side by side have pixels that are, in either direction.
    auto each_cell = [&](auto visit) {
#pragma unroll
        for (int turn = 0; turn < LINES; ++turn) {
            const int cell = turn * LENGTH + threadIdx.x;
            const int along = DOWN ? cell / LINES : threadIdx.x, at = first_at + along;
            const int line = first_line + (DOWN ? cell % LINES : turn);
            if (at >= 0 && at <= last && line < lines)
                visit(turn, cell, along, at, DOWN ? at * width + line : line * width + at);
        }
    };

    float source[LINES][3], next[LINES][3];
    each_cell([&](int turn, int cell, int, int, int pixel) {
        const float in[] = {picture[pixel], picture[plane + pixel], picture[2 * plane + pixel]};
        for (int c = 0; c < 3; ++c) source[turn][c] = in[c];
        if (!DOWN) to_ycbcr(in, source[turn]);
        for (int c = 0; c < 3; ++c) smooth[c][cell] = next[turn][c] = source[turn][c];
        luma[cell] = source[turn][0];
    });
#pragma unroll 1
    for (int distance = 1; distance <= FARTHEST; distance *= 2) {
        __syncthreads();
        each_cell([&](int turn, int cell, int along, int at, int) {
            float in[9];
#pragma unroll
            for (int c = 0; c < 3; ++c) {
                in[c] = next[turn][c];
                in[3 + c] = neighbour(smooth[c], cell, along, at, -distance, last);
                in[6 + c] = neighbour(smooth[c], cell, along, at, distance, last);
            }
            averaged(in, next[turn]);
        });
        __syncthreads();
        each_cell([&](int turn, int cell, int, int, int) {
            for (int c = 0; c < 3; ++c) smooth[c][cell] = next[turn][c];
        });
    }
    each_cell([&](int turn, int cell, int along, int at, int pixel) {
        if (along < HALO || along >= LENGTH - HALO) return;
        float in[6 + 2 * TEXTURE_REACH + 1], ycbcr[3], rgb[3];
        for (int c = 0; c < 3; ++c) in[c] = source[turn][c], in[3 + c] = next[turn][c];
#pragma unroll
        for (int offset = -TEXTURE_REACH; offset <= TEXTURE_REACH; ++offset)
            in[6 + TEXTURE_REACH + offset] = neighbour(luma, cell, along, at, offset, last);
        restrained(in, ycbcr);
        to_codes(ycbcr, rgb);
        for (int c = 0; c < 3; ++c) result[c * plane + pixel] = DOWN ? rgb[c] : ycbcr[c];
    });
}
