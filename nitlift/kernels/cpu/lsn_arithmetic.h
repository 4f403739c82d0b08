// The dot products that LSN can run on: float32, and on x86, pairs of int16 with or without VNNI.
#pragma once

#include "feature_maps.h"

#ifdef __SSE2__
#include <cpuid.h>
#include <immintrin.h>
#endif

enum Arithmetic : int64_t { FLOAT32, INT16, INT16_VNNI };  // as in kernels/lsn_kernels.py

struct Float32 {
    static constexpr bool EXACT = true;
    using Word = float;
    using Sum = Vec;
    static INLINE Vec add_product(Vec sum, Vec weight, Vec pixels) { return sum + weight * pixels; }
};

#ifdef __SSE2__
// A word is two channels, so one instruction does twice the work. Sums are exact: all forms give the same bits.
struct Int16 {
    static constexpr bool EXACT = false;
    using Word = int32_t;
    using Sum = IntVec;
    static INLINE IntVec add_product(IntVec sum, IntVec weight, IntVec pixels) {
#if defined(__AVX512BW__)
        sum += (IntVec)_mm512_madd_epi16((__m512i)weight, (__m512i)pixels);
#elif defined(__AVX2__)
        sum += (IntVec)_mm256_madd_epi16((__m256i)weight, (__m256i)pixels);
#else
        sum += (IntVec)_mm_madd_epi16((__m128i)weight, (__m128i)pixels);
#endif
        asm volatile("" : "+v"(sum));  // or the compiler reorders the sums, and runs out of registers
        return sum;
    }
};
#endif

#if defined(__AVX512F__) || (defined(__AVX2__) && __has_include(<avxvnniintrin.h>))
#define HAS_VNNI_CODE
// In assembly, so that the rest of the build needs no VNNI.
struct Int16Vnni : Int16 {
    static INLINE IntVec add_product(IntVec sum, IntVec weight, IntVec pixels) {
#ifdef __AVX512F__
        asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(weight), "v"(pixels));
#else
        asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(weight), "x"(pixels));
#endif
        return sum;
    }

    static bool on_this_cpu() {
        unsigned eax, ebx, ecx, edx;
        if (LANES == 16) return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx >> 11 & 1);  // AVX512_VNNI
        return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax >> 4 & 1);                    // AVX-VNNI
    }
};
#endif

template <class Work>
void with_arithmetic([[maybe_unused]] Arithmetic arithmetic, const Work& work) {
#ifdef HAS_VNNI_CODE
    if (arithmetic == INT16_VNNI) return work(Int16Vnni{});
#endif
#ifdef __SSE2__
    if (arithmetic == INT16) return work(Int16{});
#endif
    work(Float32{});
}

// Keeps the compiler from loading a value again for each use, or from fusing it into another operation.
template <class V>
INLINE V in_register(V v) {
#if defined(__SSE2__)
    asm("" : "+v"(v));
#elif defined(__aarch64__)
    asm("" : "+w"(v));
#endif
    return v;
}
