/* Tight loops of the kinds that researchers write for themselves. */
#include "table.h"

static void heat(void) {
    enum { N = 512 };
    static float grids[2][N][N];
    for (int i = 0; i < 2 * N * N; i++) grids[i / N / N][i / N % N][i % N] = uniform();
    for (int turn = 0; running(); turn ^= 1) {
        float(*from)[N] = grids[turn], (*to)[N] = grids[!turn];
        for (int y = 1; y < N - 1; y++)
            for (int x = 1; x < N - 1; x++)
                to[y][x] = 0.25f * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
        result = to[9][9];
    }
}

static void edit_distance(void) {
    enum { N = 3000 };
    static int a[N], b[N], row[N + 1];
    while (running()) {
        for (int i = 0; i < N; i++) a[i] = between(0, 3), b[i] = between(0, 3), row[i + 1] = i + 1;
        for (int i = 0; i < N; i++) {
            int diagonal = i;
            row[0] = i + 1;
            for (int j = 0; j < N; j++) {
                int swap = diagonal + (a[i] != b[j]), gap = 1 + (row[j] < row[j + 1] ? row[j] : row[j + 1]);
                diagonal = row[j + 1];
                row[j + 1] = swap < gap ? swap : gap;
            }
        }
        result = row[N];
    }
}

static void shortest_paths(void) {
    enum { N = 600 };
    static int far[N][N];
    while (running()) {
        for (int i = 0; i < N * N; i++) far[i / N][i % N] = between(1, 1000);
        for (int via = 0; via < N; via++)
            for (int i = 0; i < N; i++)
                for (int j = 0, first = far[i][via]; j < N; j++)
                    far[i][j] = first + far[via][j] < far[i][j] ? first + far[via][j] : far[i][j];
        result = far[1][2];
    }
}

static void radix_sort(void) {
    enum { N = 1 << 21 };
    static uint32_t keys[2][N];
    while (running()) {
        for (int i = 0; i < N; i++) keys[0][i] = random_bits();
        for (int pass = 0; pass < 4; pass++) {
            uint32_t starts[257] = {0}, *from = keys[pass & 1], *to = keys[~pass & 1];
            for (int i = 0; i < N; i++) starts[(from[i] >> 8 * pass & 255) + 1]++;
            for (int i = 0; i < 256; i++) starts[i + 1] += starts[i];
            for (int i = 0; i < N; i++) to[starts[from[i] >> 8 * pass & 255]++] = from[i];
        }
        result = keys[0][N / 2];
    }
}

/* The Mandelbrot set in fixed-point numbers: multiplies, shifts and adds, with no floats. */
static void fixed_point(void) {
    while (running()) {
        int64_t cx = between(-(1 << 28), 1 << 26), cy = between(0, 1 << 27), x = 0, y = 0, steps = 0;
        for (; steps < 100000 && x * x + y * y < 4L << 56; steps++) {
            int64_t next = ((x * x - y * y) >> 28) + cx;
            y = (x * y >> 27) + cy, x = next;
        }
        result = steps;
    }
}

static void spin_lock(void) {
    static volatile int released;
    while (running())
        for (int tries = 0; tries < 1000000 && !released; tries++) __builtin_ia32_pause();
}

MAIN(WORKLOAD(heat), WORKLOAD(edit_distance), WORKLOAD(shortest_paths), WORKLOAD(radix_sort), WORKLOAD(fixed_point),
     WORKLOAD(spin_lock))
