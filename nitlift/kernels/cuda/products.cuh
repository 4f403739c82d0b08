// Matrix products for LSN. A warp multiplies 32 pixels in shared memory by a layer's weights: with HALF on tensor
// cores, and otherwise in float32. Sums are float32 either way, and lie among the lanes as mma.m16n8k16 leaves them.
//
// Weights are (inputs / STEP, outputs, STEP). Halves, of weights and of pixels, are stored two to a float's bits.
constexpr int STEP = HALF ? 16 : 4;

__device__ constexpr int words(int values) { return HALF ? values / 2 : values; }

#define UNROLLED(name, count) _Pragma("unroll") for (int name = 0; name < (count); ++name)

#ifdef __CUDACC_RTC__
__device__ __forceinline__ float two_halves(float low, float high) {
    unsigned bits;
    asm("{.reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high};}"
        : "=r"(bits)
        : "f"(low), "f"(high));
    return __uint_as_float(bits);
}

__device__ __forceinline__ void mma(float (&sums)[4], const float (&a)[4], const float (&b)[2]) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
          "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
}
#endif

__device__ __forceinline__ float4 four(const float* at) { return *reinterpret_cast<const float4*>(at); }

template <int COUNT>
__device__ __forceinline__ void store_pixel(float* row, const float (&values)[COUNT]) {
    UNROLLED(word, words(COUNT) / 4) {
        float parts[4];
        UNROLLED(i, 4) {
            const int at = 4 * word + i;
            parts[i] = HALF ? two_halves(values[2 * at], values[2 * at + 1]) : values[at];
        }
        reinterpret_cast<float4*>(row)[word] = float4{parts[0], parts[1], parts[2], parts[3]};
    }
}

template <int OUTPUTS>
struct Sums {
    float at[2][OUTPUTS / 8][4] = {};
    const int first_pixel = threadIdx.x / 32 * 32, group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;

    // `row_of` takes the index of a pixel in the block, and gives its inputs.
    template <int INPUTS, class Rows>
    __device__ __forceinline__ void add(Rows row_of, const float* __restrict__ weights) {
        const float* rows[4];
        UNROLLED(i, 4) rows[i] = row_of(first_pixel + 8 * i + group);
#pragma unroll 2
        for (int word = 0; word < words(INPUTS); word += words(STEP), weights += words(OUTPUTS * STEP)) {
            if constexpr (HALF) {
                float a[2][4];
                UNROLLED(m, 2) UNROLLED(i, 4) a[m][i] = rows[2 * m + i % 2][word + i / 2 * 4 + member];
                UNROLLED(n, OUTPUTS / 8) {
                    const float* column = weights + (8 * n + group) * words(STEP) + member;
                    const float b[] = {column[0], column[4]};
                    UNROLLED(m, 2) mma(at[m][n], a[m], b);
                }
            } else {
                float4 a[4];
                UNROLLED(i, 4) a[i] = four(rows[i] + word);
                UNROLLED(n, OUTPUTS / 8) UNROLLED(j, 2) {
                    const float4 b = four(weights + (8 * n + 2 * member + j) * STEP);
                    UNROLLED(i, 4) {
                        float& sum = at[i / 2][n][i % 2 * 2 + j];
                        sum = sum + a[i].x * b.x + a[i].y * b.y + a[i].z * b.z + a[i].w * b.w;
                    }
                }
            }
        }
    }

    // Calls visit(pixel, output, sum) for each sum that this lane holds.
    template <class Visit>
    __device__ __forceinline__ void each(Visit visit) const {
        UNROLLED(i, 4) UNROLLED(n, OUTPUTS / 8) UNROLLED(j, 2) {
            visit(first_pixel + 8 * i + group, 8 * n + 2 * member + j, at[i / 2][n][i % 2 * 2 + j]);
        }
    }
};
