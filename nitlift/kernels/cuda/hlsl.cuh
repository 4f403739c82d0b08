// As much of HLSL as OpenColorIO's shaders use. Like them, it relies on CuPy making every function a device function.
namespace hlsl {

#define EACH(count) _Pragma("unroll") for (int i = 0; i < count; ++i)

template <int N>
struct Floats {
    float at[N];

    Floats() = default;
    template <class... Parts>
    explicit Floats(Parts... parts) {
        int filled = 0;
        (append(filled, parts), ...);
    }
    void append(int& filled, float part) { at[filled++] = part; }
    template <int M>
    void append(int& filled, Floats<M> part) {
        EACH(M) at[filled++] = part[i];
    }

    float& operator[](int i) { return at[i]; }
    float operator[](int i) const { return at[i]; }
    Floats operator-() const { return *this * -1.f; }

    template <int... I>
    Floats<sizeof...(I)> read() const {
        return Floats<sizeof...(I)>(at[I]...);
    }
    template <int... I>
    struct Written {
        Floats& whole;
        void operator=(Floats<sizeof...(I)> part) {
            int i = 0;
            ((whole[I] = part[i++]), ...);
        }
        template <class T>
        void operator+=(T other) {
            *this = whole.template read<I...>() + other;
        }
        template <class T>
        void operator*=(T other) {
            *this = whole.template read<I...>() * other;
        }
    };
    template <int... I>
    Written<I...> write() {
        return {*this};
    }
};

using float2 = Floats<2>;
using float3 = Floats<3>;
using float4 = Floats<4>;
using float3x3 = Floats<9>;
using float4x4 = Floats<16>;

// clang-format off
#define EACH_OF(expression) { Floats<N> out; EACH(N) out[i] = expression; return out; }
#define OF_ONE(name, expression)                                  \
    inline float name(float a) { return expression; }             \
    template <int N> Floats<N> name(Floats<N> a) EACH_OF(name(a[i]))
#define ON_VECTORS(name, scalar)                                                       \
    template <int N> Floats<N> name(Floats<N> a, Floats<N> b) EACH_OF(scalar(a[i], b[i])) \
    template <int N> Floats<N> name(Floats<N> a, float b) EACH_OF(scalar(a[i], b))        \
    template <int N> Floats<N> name(float a, Floats<N> b) EACH_OF(scalar(a, b[i]))
#define OF_TWO(name, expression) inline float name(float a, float b) { return expression; } ON_VECTORS(name, name)
#define OPERATOR(sign, name) inline float name(float a, float b) { return a sign b; } ON_VECTORS(operator sign, name)

OPERATOR(+, plus) OPERATOR(-, minus) OPERATOR(*, times) OPERATOR(/, over) OPERATOR(>, above) OPERATOR(<, below)
OPERATOR(!=, differs)
OF_ONE(abs, fabsf(a)) OF_ONE(floor, floorf(a)) OF_ONE(sqrt, sqrtf(a)) OF_ONE(sign, (a > 0) - (a < 0))
OF_ONE(log, logf(a)) OF_ONE(log2, log2f(a)) OF_ONE(exp, expf(a)) OF_ONE(sin, sinf(a)) OF_ONE(cos, cosf(a))
OF_TWO(min, fminf(a, b)) OF_TWO(max, fmaxf(a, b)) OF_TWO(pow, powf(a, b)) OF_TWO(atan2, atan2f(a, b))
OF_TWO(step, b >= a)

template <class A, class B, class T> auto lerp(A a, B b, T share) { return a + share * (b - a); }
template <class T, class Low, class High> auto clamp(T a, Low low, High high) { return min(max(a, low), high); }
template <int N> float dot(Floats<N> a, Floats<N> b) { float sum = 0; EACH(N) sum += a[i] * b[i]; return sum; }
template <int N> bool any(Floats<N> a) { return dot(a, a) > 0; }
// clang-format on

// A row vector, and a matrix that is listed by rows.
template <int N>
Floats<N> mul(Floats<N> row, Floats<N * N> matrix) {
    Floats<N> out{};
    EACH(N * N) out[i % N] += row[i / N] * matrix[i];
    return out;
}

struct SamplerState {};

// Clamped at its edges. The weights are float32, where a texture unit's have eight bits.
template <int WIDTH, int HEIGHT, int DEPTH, int CHANNELS, bool LINEAR>
struct Texture {
    const float* texels;

    template <int AXES>
    float4 Sample(SamplerState, Floats<AXES> place) const {
        const int sizes[] = {WIDTH, HEIGHT, DEPTH}, steps[] = {1, WIDTH, WIDTH * HEIGHT};
        float4 colour(0, 0, 0, 1);
#pragma unroll
        for (int corner = 0; corner < (LINEAR ? 1 << AXES : 1); ++corner) {
            int texel = 0;
            float weight = 1;
            EACH(AXES) {
                const float position = clamp(place[i] * sizes[i] - 0.5f * LINEAR, 0, sizes[i] - 1);
                const int before = position, is_after = corner >> i & 1;
                texel += steps[i] * (before + (is_after && before < sizes[i] - 1));
                if (LINEAR) weight *= is_after ? position - before : 1 - (position - before);
            }
            EACH(CHANNELS) colour[i] += weight * texels[CHANNELS * texel + i];
        }
        return colour;
    }
};

}  // namespace hlsl
