/* Science that is done with shifts, rotates and xors. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "table.h"

static inline uint64_t rotate(uint64_t word, int by) { return word << by | word >> (64 - by); }

static inline uint64_t xorshift(uint64_t *state) {
    *state ^= *state << 13, *state ^= *state >> 7;
    return *state ^= *state << 17;
}

/* 64 Ising lattices at once, one in each bit. A flip is accepted with chance 1/4 or 1/16 when it costs energy. */
static void multispin(void) {
    enum { N = 128 };
    static uint64_t spins[N][N];
    uint64_t state = random_word() | 1;
    while (running()) {
        long up = 0;
        for (unsigned y = 0; y < N; y++)
            for (unsigned x = 0; x < N; x++) {
                uint64_t s = spins[y][x], a = s ^ spins[(y + 1) % N][x], b = s ^ spins[(y - 1) % N][x];
                uint64_t c = s ^ spins[y][(x + 1) % N], d = s ^ spins[y][(x - 1) % N], quarter[2];
                for (int i = 0; i < 2; i++) quarter[i] = xorshift(&state), quarter[i] &= xorshift(&state);
                uint64_t two = (a & b) | (c & d) | ((a | b) & (c | d));
                spins[y][x] ^= two | (quarter[0] & (a | b | c | d | quarter[1]));
                up += spins[y][x] & 1;
            }
        result = up;
    }
}

/* Conway's Life on a torus 64 cells wide, with neighbours counted by adders made of bits. */
static void life(void) {
    enum { N = 4096 };
    static uint64_t rows[2][N + 2];
    while (running()) {
        for (int y = 1; y <= N; y++) rows[0][y] = random_word();
        for (int step = 0; step < 2000; step++)
            for (int y = 1; y <= N; y++) {
                uint64_t *row = rows[step & 1] + y, ones = 0, twos = 0, many = 0;
                uint64_t around[] = {row[-1], rotate(row[-1], 1), rotate(row[-1], 63), rotate(*row, 1),
                                     rotate(*row, 63), row[1], rotate(row[1], 1), rotate(row[1], 63)};
                for (int i = 0; i < 8; i++) many |= twos & ones & around[i], twos ^= ones & around[i], ones ^= around[i];
                rows[~step & 1][y] = twos & ~many & (ones | *row);
            }
        result = rows[0][N / 2];
    }
}

static long placements(unsigned all, unsigned columns, unsigned left, unsigned right) {
    long count = columns == all;
    for (unsigned open = all & ~(columns | left | right); open; open &= open - 1) {
        unsigned queen = open & -open;
        count += placements(all, columns | queen, (left | queen) << 1, (right | queen) >> 1);
    }
    return count;
}

static void queens(void) {
    while (running()) result = placements((1u << between(12, 14)) - 1, 0, 0, 0);
}

/* The nearest chemical fingerprint, by Tanimoto's measure. */
static void tanimoto(void) {
    enum { N = 50000, WORDS = 32 };
    static uint64_t prints[N][WORDS];
    for (int i = 0; i < N * WORDS; i++) prints[i / WORDS][i % WORDS] = random_word() & random_word();
    while (running()) {
        int query = between(0, N - 1), best = 0;
        for (int other = 0; other < N; other++) {
            int both = 0, either = 1;
            for (int w = 0; w < WORDS; w++) {
                both += __builtin_popcountll(prints[query][w] & prints[other][w]);
                either += __builtin_popcountll(prints[query][w] | prints[other][w]);
            }
            if (other != query && 1000 * both / either > best) best = 1000 * both / either;
        }
        result = best;
    }
}

/* The distinct k-mers of the text on standard input, by HyperLogLog over XXH3. */
static void hyperloglog(void) {
    static unsigned char ranks[1 << 14], text[1 << 16];
    for (size_t size; (size = fread(text, 1, sizeof text, stdin));)
        for (size_t i = 0; i + 31 <= size; i++) {
            uint64_t hash = XXH3_64bits(text + i, 31);
            int rank = __builtin_clzll(hash << 14 | 1) + 1;
            if (rank > ranks[hash >> 50]) ranks[hash >> 50] = rank;
        }
    double sum = 0;
    for (size_t i = 0; i < sizeof ranks; i++) sum += ldexp(1, -ranks[i]);
    printf("%.0f\n", 0.7213 * sizeof ranks * sizeof ranks / sum);
}

/* The k-mers of standard input that were seen before, by a Bloom filter over XXH64. */
static void bloom(void) {
    static unsigned char filter[1 << 20], text[1 << 16];
    long repeats = 0;
    for (size_t size; (size = fread(text, 1, sizeof text, stdin)); memset(filter, 0, sizeof filter))
        for (size_t i = 0; i + 40 <= size; i++) {
            int seen = 1;
            for (int seed = 0; seed < 4; seed++) {
                uint64_t bit = XXH64(text + i, 40, seed) % (8 * sizeof filter);
                seen &= filter[bit / 8] >> bit % 8;
                filter[bit / 8] |= 1 << bit % 8;
            }
            repeats += seen;
        }
    printf("%ld\n", repeats);
}

MAIN(WORKLOAD(multispin), WORKLOAD(life), WORKLOAD(queens), WORKLOAD(tanimoto), WORKLOAD(hyperloglog), WORKLOAD(bloom))
