// nitlift.colour.lut.apply_lut, by a thread for each pixel.
extern "C" __global__ void apply_lut(const float* codes, const float* table, int size, float gamma, float* nits,
                                     int pixels) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= pixels) return;

    float fractions[3];
    int steps[] = {3 * size * size, 3 * size, 3}, node = 0;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const float position = fminf(fmaxf(codes[axis * pixels + pixel], 0.f), 1.f) * (size - 1);
        const float cell = fminf(floorf(position), size - 2.f);
        fractions[axis] = position - cell;
        node += int(cell) * steps[axis];
    }
    // The tetrahedron's corners lie along the axes, in the order of their fractions.
#pragma unroll
    for (int turn = 0; turn < 3; ++turn) {
        const int i = turn % 2, step = steps[i];
        const float fraction = fractions[i];
        if (fraction < fractions[i + 1]) {
            fractions[i] = fractions[i + 1], fractions[i + 1] = fraction;
            steps[i] = steps[i + 1], steps[i + 1] = step;
        }
    }
    const float bounds[] = {1, fractions[0], fractions[1], fractions[2], 0};
    float values[3] = {};
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
#pragma unroll
        for (int c = 0; c < 3; ++c) values[c] += (bounds[corner] - bounds[corner + 1]) * table[node + c];
        if (corner < 3) node += steps[corner];
    }
#pragma unroll
    for (int c = 0; c < 3; ++c) nits[c * pixels + pixel] = __powf(fmaxf(values[c], 0.f), gamma);
}
