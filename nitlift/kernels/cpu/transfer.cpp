// nitlift/colour/transfer.py: PQ.
#include "colour.h"
#include "parallel.h"

EXPORT void encode_pq(const float* nits, float* codes, int64_t size, int threads) {
    parallel_pixels(size, threads, [=](int64_t i, int n) { store(codes + i, pq_encode(load(nits + i, n)), n); });
}

EXPORT void decode_pq(const float* codes, float* nits, int64_t size, int threads) {
    parallel_pixels(size, threads, [=](int64_t i, int n) { store(nits + i, pq_decode(load(codes + i, n)), n); });
}
