// The five layers of LSN's mid branch, of WIDTH0 inputs to WIDTH5 outputs, padded. Each has weights and then biases.
__shared__ __align__(16) float pixels[THREADS][ROW_WORDS];

template <int INPUTS, int OUTPUTS>
__device__ __forceinline__ const float* layer(const float* __restrict__ weights, float leak) {
    const float* biases = weights + INPUTS * OUTPUTS;
    Sums<OUTPUTS> sums;
    sums.template add<INPUTS>([](int pixel) { return pixels[pixel]; }, weights);
    __syncwarp();
    sums.each(
        [&](int pixel, int c, float sum) { pixels[pixel][c] = fmaxf(sum + biases[c], leak * (sum + biases[c])); });
    __syncwarp();
    return biases + OUTPUTS;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    mid(const float* __restrict__ codes, float* __restrict__ out, int count, const float* weights, float leak) {
    const int pixel = blockIdx.x * THREADS + threadIdx.x;
    UNROLLED(c, WIDTH0) pixels[threadIdx.x][c] = c < 3 && pixel < count ? codes[c * count + pixel] : 0.f;
    __syncwarp();
    weights = layer<WIDTH0, WIDTH1>(weights, leak);
    weights = layer<WIDTH1, WIDTH2>(weights, leak);
    weights = layer<WIDTH2, WIDTH3>(weights, leak);
    weights = layer<WIDTH3, WIDTH4>(weights, leak);
    layer<WIDTH4, WIDTH5>(weights, leak);
    if (pixel < count) UNROLLED(c, 3) out[c * count + pixel] = pixels[threadIdx.x][c];
}
