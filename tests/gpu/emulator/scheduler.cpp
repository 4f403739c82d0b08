// Runs a grid on the CPU. Each thread is a fibre that runs until it meets a barrier, and each warp runs as far ahead
// as it may: first to last in one block, and last to first in the next. So a missing barrier gives a wrong result.
#undef _FORTIFY_SOURCE  // it forbids a jump to another stack
#include <math.h>
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

namespace {

enum Wait { WARP, PRODUCT, BLOCK, END };

struct Fibre {
    jmp_buf state;
    Wait wait;
    float* sums;
    const float *a, *b;
    bool exists;
    char stack[1 << 17];
} fibres[256], *current;

jmp_buf scheduler;
void (*running)(void**);
void** running_arguments;
float from_half[1 << 16];

void wait_for(Wait what) {
    current->wait = what;
    if (!_setjmp(current->state)) _longjmp(scheduler, 1);
}

void resume(Fibre& fibre) {
    current = &fibre;
    if (_setjmp(scheduler)) return;
    if (fibre.exists) _longjmp(fibre.state, 1);
    fibre.exists = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fibre.stack, 0, sizeof fibre.stack};
    makecontext(
        &context,
        [] {
            for (;; wait_for(END)) running(running_arguments);
        },
        0);
    setcontext(&context);
}

// The PTX manual's "Matrix Fragments for mma.m16n8k16 with floating point type".
void multiply(Fibre* warp) {
    float a[16][16], b[16][8], product[16][8] = {};
    for (int lane = 0; lane < 32; ++lane) {
        const int group = lane >> 2, member = lane % 4;
        unsigned short of_a[8], of_b[4];
        memcpy(of_a, warp[lane].a, sizeof of_a);
        memcpy(of_b, warp[lane].b, sizeof of_b);
        for (int i = 0; i < 8; ++i)
            a[group + (i < 2 || (i >= 4 && i < 6) ? 0 : 8)][2 * member + (i & 1) + (i < 4 ? 0 : 8)] =
                from_half[of_a[i]];
        for (int i = 0; i < 4; ++i) b[2 * member + (i & 1) + (i < 2 ? 0 : 8)][group] = from_half[of_b[i]];
    }
    for (int row = 0; row < 16; ++row)
        for (int k = 0; k < 16; ++k)
            for (int column = 0; column < 8; ++column) product[row][column] += a[row][k] * b[k][column];
    for (int lane = 0; lane < 32; ++lane)
        for (int i = 0; i < 4; ++i)
            warp[lane].sums[i] += product[(lane >> 2) + (i < 2 ? 0 : 8)][lane % 4 * 2 + (i & 1)];
}

// The intrinsics are approximations. This adds an error as large as theirs may be: from -2^-22 to 2^-22.
float error_of(float x) { return int(__builtin_bit_cast(unsigned, x) * 2654435761u) * 0x1p-53f; }

}  // namespace

extern "C" {

struct Dimensions {
    unsigned x, y;
} threadIdx, blockIdx, blockDim;

float rough_log2(float x) { return log2f(x) + error_of(x); }
float rough_exp2(float x) { return exp2f(x) * (1 + error_of(x)); }

void __syncthreads() { wait_for(BLOCK); }
void __syncwarp() { wait_for(WARP); }

float two_halves(float low, float high) {
    const _Float16 both[] = {_Float16(low), _Float16(high)};
    return __builtin_bit_cast(float, both);
}

void mma(float* sums, const float* a, const float* b) {
    current->sums = sums, current->a = a, current->b = b;
    wait_for(PRODUCT);
}

// Returns 2 for a grid that no GPU takes, and 3 if threads part ways at a barrier.
int run_grid(void (*kernel)(void**), void** arguments, unsigned across, unsigned down, unsigned threads, char* shared,
             char* shared_end) {
    if (!across || !down || down > 65535 || threads % 32 || threads > sizeof fibres / sizeof *fibres) return 2;
    if (!from_half[1])
        for (int bits = 0; bits < 1 << 16; ++bits) from_half[bits] = __builtin_bit_cast(_Float16, short(bits));
    running = kernel, running_arguments = arguments, blockDim = {threads, 1};
    for (unsigned block = 0; block < across * down; ++block) {
        blockIdx = {block % across, block / across};
        if (shared) memset(shared, 0xff, shared_end - shared);  // NaN
        do {
            for (unsigned turn = 0; turn < threads; turn += 32) {
                Fibre* warp = fibres + (block % 2 ? threads - 32 - turn : turn);
                do {
                    for (int lane = 0; lane < 32; ++lane) {
                        threadIdx.x = warp - fibres + (block % 2 ? 31 - lane : lane);
                        resume(fibres[threadIdx.x]);
                    }
                    for (int lane = 1; lane < 32; ++lane)
                        if (warp[lane].wait != warp->wait) return 3;
                    if (warp->wait == PRODUCT) multiply(warp);
                } while (warp->wait < BLOCK);
            }
            for (unsigned thread = 1; thread < threads; ++thread)
                if (fibres[thread].wait != fibres->wait) return 3;
        } while (fibres->wait != END);
    }
    return 0;
}
}
