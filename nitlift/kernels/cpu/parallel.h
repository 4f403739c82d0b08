// Spreading work over threads. How work is cut into tasks never depends on the number of threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "simd.h"

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Zeroed scratch floats, aligned for vectors.
class Buffer {
  public:
    explicit Buffer(int64_t floats) : vectors_(divide_up(floats, LANES)) {}
    operator float*() { return reinterpret_cast<float*>(vectors_.data()); }

  private:
    struct alignas(sizeof(Vec)) Aligned {
        float lanes[LANES];
    };
    std::vector<Aligned> vectors_;
};

template <class Task>
void parallel_for(int64_t tasks, int threads, const Task& task) {
#ifdef _OPENMP
    // These are torch's own threads. They spin between its operations, so a second set would fight them.
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (tasks > 1)
    for (int64_t i = 0; i < tasks; ++i) task(i);
#else
    std::atomic<int64_t> next{0};
    auto work = [&] {
        for (int64_t i; (i = next++) < tasks;) task(i);
    };
    std::vector<std::thread> helpers;
    for (int i = 1; i < threads && i < tasks; ++i) helpers.emplace_back(work);
    work();
    for (auto& helper : helpers) helper.join();
#endif
}

// Calls span(begin, end) over 0..size, in pieces of at most `step`.
template <class Span>
void parallel_spans(int64_t size, int64_t step, int threads, const Span& span) {
    parallel_for(divide_up(size, step), threads, [&](int64_t i) { span(i * step, std::min(size, (i + 1) * step)); });
}
