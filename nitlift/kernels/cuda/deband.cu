// One direction of nitlift.steps.smoothing: along rows into Y'CbCr or, with DOWN, along columns and back to R'G'B'.
// The arithmetic is derived from the torch definition, and this file only brings each pixel its neighbours.
//
// A block has LINES lines of LENGTH cells, and a thread has LINES of those cells. The HALO at each end of a line is
// only read, so what it takes from beyond the line does not matter. Threads side by side have pixels that are.
constexpr int STEP = DOWN ? LINES : 1, CELLS = LINES * LENGTH, MARGIN = HALO * STEP;

#define EACH(name, count) _Pragma("unroll") for (int name = 0; name < (count); ++name)

__device__ __forceinline__ int clamped(int value, int last) { return min(max(value, 0), last); }
__device__ __forceinline__ int along(int cell) { return DOWN ? cell / LINES : cell % LENGTH; }
__device__ __forceinline__ int across(int cell) { return DOWN ? cell % LINES : cell / LENGTH; }

// Fills the cells that are past the picture, whose lines run from 0 to `last` and are mirrored through those pixels.
__device__ void mirror(float* planes, int count, int first, int last) {
    __syncthreads();
    if (first >= 0 && first + LENGTH - 1 <= last) return;
    for (int cell = threadIdx.x; cell < count * CELLS; cell += LENGTH) {
        const int at = first + along(cell % CELLS), nearest = clamped(at, last);
        auto read = [&](int place) { return planes[cell + (first + clamped(place - first, LENGTH - 1) - at) * STEP]; };
        if (at != nearest) planes[cell] = 2 * read(nearest) - read(clamped(2 * nearest - at, last));
    }
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(LENGTH, 3)
    deband(const float* __restrict__ picture, float* __restrict__ result, int height, int width) {
    __shared__ float room[4 * CELLS + 2 * MARGIN];
    float *const smooth = room + MARGIN, *const luma = smooth + 3 * CELLS;
    const int last = (DOWN ? height : width) - 1, last_line = (DOWN ? width : height) - 1, plane = height * width;
    const int first = int(DOWN ? blockIdx.y : blockIdx.x) * (LENGTH - 2 * HALO) - HALO;
    const int first_line = (DOWN ? blockIdx.x : blockIdx.y) * LINES;
    auto cell_of = [](int turn) { return turn * LENGTH + int(threadIdx.x); };
    auto pixel_of = [&](int cell) {
        const int at = clamped(first + along(cell), last), line = min(first_line + across(cell), last_line);
        return DOWN ? at * width + line : line * width + at;
    };
    auto load = [&](int cell, float* ycbcr) {
        EACH(c, 3) ycbcr[c] = picture[c * plane + pixel_of(cell)];
        const float codes[] = {ycbcr[0], ycbcr[1], ycbcr[2]};
        if (!DOWN) to_ycbcr(codes, ycbcr);
    };

    float own[LINES][3];
    EACH(turn, LINES) {
        load(cell_of(turn), own[turn]);
        luma[cell_of(turn)] = own[turn][0];
    }
    mirror(luma, 1, first, last);
#pragma unroll 1
    for (int distance = 1; distance <= FARTHEST; distance *= 2) {
        EACH(turn, LINES) EACH(c, 3) smooth[c * CELLS + cell_of(turn)] = own[turn][c];
        mirror(smooth, 3, first, last);
        EACH(turn, LINES) {
            float in[9];
            EACH(c, 3) {
                const float* middle = smooth + c * CELLS + cell_of(turn);
                in[c] = own[turn][c], in[3 + c] = middle[-distance * STEP], in[6 + c] = middle[distance * STEP];
            }
            averaged(in, own[turn]);
        }
        __syncthreads();
    }
    EACH(turn, LINES) {
        const int cell = cell_of(turn);
        if (along(cell) < HALO || along(cell) >= LENGTH - HALO) continue;
        if (first + along(cell) > last || first_line + across(cell) > last_line) continue;
        float ycbcr[] = {own[turn][0], own[turn][1], own[turn][2]}, codes[3];
#ifdef RESTRAINS
        float in[6 + 2 * TEXTURE_REACH + 1];
        load(cell, in);
        EACH(c, 3) in[3 + c] = own[turn][c];
        EACH(i, 2 * TEXTURE_REACH + 1) in[6 + i] = luma[cell + (i - TEXTURE_REACH) * STEP];
        restrained(in, ycbcr);
#endif
        to_codes(ycbcr, codes);
        EACH(c, 3) result[c * plane + pixel_of(cell)] = DOWN ? codes[c] : ycbcr[c];
    }
}
