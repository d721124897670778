// The gated delta rule. A block takes a strip of one head's state along one span, in registers.
//
// The state's columns are independent. A thread holds 32 keys of 4 columns, so that each key or
// query value that it reads from shared memory feeds at least four multiplications.

#pragma once

#include "common.cuh"

struct DeltaSpan {
    // A place is -1 where there is none.
    int start, end, resumes, saves;
};

// Heads of fewer than KEYS keys are padded with zeros.
template <class T, int KEYS>
struct DeltaRule : Kernel<128, 2> {
    static constexpr int OWN_KEYS = 32, OWN_COLUMNS = 4;
    // The lanes that share columns, and the columns of a block.
    static constexpr int TEAM = KEYS / OWN_KEYS, STRIP = THREADS / TEAM * OWN_COLUMNS;
    // Tokens that are prepared together.
    static constexpr int CHUNK = 16;
    // The state is kept as `scale * state`, which spares it a pass for each token's decay. Below
    // this the scale is multiplied in, long before dividing by it could overflow.
    static constexpr float MIN_SCALE = 1e-6f;

    struct Args {
        const T* qkv;
        Strided<const T> a, b;
        const float *a_log, *dt_bias;
        const DeltaSpan* spans;
        float* states;
        T* out;
        int key_heads, value_heads, key_dim, value_dim;
        float unit_eps;
    };
    struct alignas(16) Shared {
        float queries[CHUNK][KEYS], keys[CHUNK][KEYS], values[CHUNK][STRIP];
        float decay[CHUNK], strength[CHUNK];
    };
    using State = float[OWN_KEYS][OWN_COLUMNS];

    static DEVICE int first_column(int thread) { return thread / TEAM * OWN_COLUMNS; }

    // A team's keys are interleaved in fours, so that its reads fall in different banks.
    static DEVICE int own_key(int i) { return (i / 4 * TEAM + threadIdx.x % TEAM) * 4 + i % 4; }

    // One head of the queries or keys of a chunk's rows, scaled to the given length.
    static DEVICE void prepare_units(const Args& a, const T* head, i64 stride, int count,
                                     float length, float (&to)[CHUNK][KEYS]) {
        constexpr int WARPS = THREADS / WARP;
        const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
        float x[CHUNK / WARPS][KEYS / WARP];
#pragma unroll
        for (int n = 0; n < CHUNK / WARPS; n++) {
            const T* row = head + min(n * WARPS + warp, count - 1) * stride;
#pragma unroll
            for (int i = 0; i < KEYS / WARP; i++) {
                x[n][i] = i * WARP + lane < a.key_dim ? float(row[i * WARP + lane]) : 0.0f;
            }
        }
#pragma unroll
        for (int n = 0; n < CHUNK / WARPS; n++) {
            float squares = 0;
#pragma unroll
            for (int i = 0; i < KEYS / WARP; i++) squares += x[n][i] * x[n][i];
            const float factor = length * rsqrtf(lane_sum(squares, WARP) + a.unit_eps);
#pragma unroll
            for (int i = 0; i < KEYS / WARP; i++) {
                to[n * WARPS + warp][i * WARP + lane] = x[n][i] * factor;
            }
        }
    }

    static DEVICE void prepare(const Args& a, Shared& shared, int head, int strip_start, i64 row,
                               int count) {
        const int thread = threadIdx.x, key_width = a.key_heads * a.key_dim;
        const i64 stride = 2 * key_width + a.value_heads * a.value_dim;
        const T* rows = a.qkv + row * stride;
        const T* queries = rows + head / (a.value_heads / a.key_heads) * a.key_dim;
        const T* values = rows + 2 * key_width + head * a.value_dim;
#pragma unroll
        for (int n = 0; n < CHUNK * STRIP / THREADS; n++) {
            const int token = n * (THREADS / STRIP) + thread / STRIP, column = thread % STRIP;
            const int source = min(strip_start + column, a.value_dim - 1);
            shared.values[token][column] = float(values[min(token, count - 1) * stride + source]);
        }
        prepare_units(a, queries, stride, count, rsqrtf(float(a.key_dim)), shared.queries);
        prepare_units(a, queries + key_width, stride, count, 1.0f, shared.keys);
        if (thread < count) {
            const float x = float(*a.a.at(row + thread, head)) + a.dt_bias[head];
            const float softplus = fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x)));
            shared.decay[thread] = expf(-expf(a.a_log[head]) * softplus);
            shared.strength[thread] = sigmoid(float(*a.b.at(row + thread, head)));
        }
    }

    // The product of a key or query with each of the thread's columns.
    static DEVICE Floats<OWN_COLUMNS> recall(const State& state, const float (&by)[OWN_KEYS]) {
        Floats<OWN_COLUMNS> sums = {};
        each([&](int i, int c) { sums.at[c] += by[i] * state[i][c]; });
#pragma unroll
        for (int c = 0; c < OWN_COLUMNS; c++) sums.at[c] = lane_sum(sums.at[c], TEAM);
        return sums;
    }

    static DEVICE void read_own(const float* all, float (&own)[OWN_KEYS]) {
#pragma unroll
        for (int i = 0; i < OWN_KEYS; i += 4) {
            const Floats<4> four = load<4>(all + own_key(i));
#pragma unroll
            for (int j = 0; j < 4; j++) own[i + j] = four.at[j];
        }
    }

    template <class Visit>
    static DEVICE void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < OWN_KEYS; i++) {
#pragma unroll
            for (int c = 0; c < OWN_COLUMNS; c++) visit(i, c);
        }
    }

    // Writes a token into the state, and gives what its query then finds there.
    static DEVICE Floats<OWN_COLUMNS> step(const Shared& shared, int token, State& state,
                                           float& scale) {
        scale *= shared.decay[token];
        if (scale < MIN_SCALE) {
            each([&](int i, int c) { state[i][c] *= scale; });
            scale = 1;
        }
        float own[OWN_KEYS];
        read_own(shared.keys[token], own);
        Floats<OWN_COLUMNS> error = recall(state, own);
        const auto value = load<OWN_COLUMNS>(&shared.values[token][first_column(threadIdx.x)]);
        const float unscale = __fdividef(1.0f, scale);
#pragma unroll
        for (int c = 0; c < OWN_COLUMNS; c++) {
            error.at[c] = shared.strength[token] * (value.at[c] * unscale - error.at[c]);
        }
        each([&](int i, int c) { state[i][c] += own[i] * error.at[c]; });
        read_own(shared.queries[token], own);
        return recall(state, own);
    }

    static DEVICE void run(const Args& a, Shared& shared) {
        const int thread = threadIdx.x, head = blockIdx.x % a.value_heads;
        const DeltaSpan span = a.spans[blockIdx.x / a.value_heads];
        const int strip_start = blockIdx.y * STRIP;
        const int column = strip_start + first_column(thread);
        const bool warp_has_columns = strip_start + first_column(thread / WARP * WARP) < a.value_dim;
        const auto exists = [&](int i, int c) {
            return own_key(i) < a.key_dim && column + c < a.value_dim;
        };
        const auto kept_at = [&](i64 place) {
            return a.states + (place * a.value_heads + head) * a.key_dim * a.value_dim + column;
        };

        State state = {};
        float scale = 1;
        if (span.resumes >= 0) {
            const float* kept = kept_at(span.resumes);
            each([&](int i, int c) {
                if (exists(i, c)) state[i][c] = kept[own_key(i) * a.value_dim + c];
            });
        }
        for (int row = span.start; row < span.end; row += CHUNK) {
            const int count = min(CHUNK, span.end - row);
            __syncthreads();
            prepare(a, shared, head, strip_start, row, count);
            __syncthreads();
            if (!warp_has_columns) continue;
            T* out = a.out + (i64(row) * a.value_heads + head) * a.value_dim + column;
#pragma unroll 1
            for (int token = 0; token < count; token++, out += a.value_heads * a.value_dim) {
                const Floats<OWN_COLUMNS> found = step(shared, token, state, scale);
                // Every lane of a team has all four sums, and writes one.
                const int c = thread % TEAM;
                const float sum = c < 2 ? (c == 0 ? found.at[0] : found.at[1])
                                        : (c == 2 ? found.at[2] : found.at[3]);
                if (c < OWN_COLUMNS && column + c < a.value_dim) out[c] = T(sum * scale);
            }
        }
        if (span.saves >= 0) {
            float* kept = kept_at(span.saves);
            each([&](int i, int c) {
                if (exists(i, c)) kept[own_key(i) * a.value_dim + c] = state[i][c] * scale;
            });
        }
    }
};
