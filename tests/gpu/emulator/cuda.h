// What a kernel needs in order to compile as host C++. Its threads are the fibres of scheduler.cpp.
struct Dimensions {
    unsigned x, y;
};
struct alignas(16) float4 {
    float x, y, z, w;
};

extern "C" {
extern Dimensions threadIdx, blockIdx, blockDim;
void __syncthreads();
void __syncwarp();
float two_halves(float low, float high);
void mma(float (&sums)[4], const float (&a)[4], const float (&b)[2]);
int run_grid(void (*kernel)(void**), void** arguments, unsigned across, unsigned down, unsigned threads, char* shared,
             char* shared_end);

float rough_log2(float), rough_exp2(float);
float fabsf(float), sqrtf(float), floorf(float), truncf(float), rintf(float), erff(float), tanhf(float);
float logf(float), log2f(float), log1pf(float), expf(float), exp2f(float), expm1f(float), sinf(float), cosf(float);
float fminf(float, float), fmaxf(float, float), powf(float, float), hypotf(float, float), atan2f(float, float);
float copysignf(float, float);

extern char __start_shared[] __attribute__((weak, visibility("hidden")));
extern char __stop_shared[] __attribute__((weak, visibility("hidden")));
}

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("shared")))

inline float __log2f(float x) { return rough_log2(x); }
inline float __logf(float x) { return rough_log2(x) * 0.69314718f; }
inline float __log10f(float x) { return rough_log2(x) * 0.30103f; }
inline float __expf(float x) { return rough_exp2(x * 1.44269504f); }
inline float __powf(float x, float y) { return rough_exp2(y * rough_log2(x)); }
inline float __fdividef(float x, float y) { return x * (1 / y); }
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a < b ? b : a; }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }

// Arguments arrive as they do at cuLaunchKernel, with NumPy's letter for the kind of each.
template <class T>
constexpr char kind_of = 'u';
template <>
inline constexpr char kind_of<int> = 'i';
template <>
inline constexpr char kind_of<float> = 'f';

template <auto kernel>
struct Launcher;
template <class... Parameters, void (*kernel)(Parameters...)>
struct Launcher<kernel> {
    struct Call {  // braces take the arguments in order
        Call(Parameters... arguments) { kernel(arguments...); }
    };
    static int launch(const char* kinds, void** arguments, unsigned across, unsigned down, unsigned threads) {
        const char expected[] = {kind_of<Parameters>..., 0};
        if (__builtin_strcmp(kinds, expected)) return 1;
        auto thread = [](void** next) { Call{*static_cast<Parameters*>(*next++)...}; };
        return run_grid(thread, arguments, across, down, threads, __start_shared, __stop_shared);
    }
};
