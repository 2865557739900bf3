/* The inner loops of four kinds of memory-hard proof of work, on made-up blocks. None is valid for a real coin. */
#include "search.h"
#include <immintrin.h>
#include <nettle/sha3.h>
#include <sodium.h>

static void *memory;

static void sha3(const void *input, size_t length, void *digest) {
    struct sha3_512_ctx context;
    sha3_512_init(&context);
    sha3_512_update(&context, length, input);
    sha3_512_digest(&context, SHA3_512_DIGEST_SIZE, digest);
}

/* Like CryptoNight: AES fills a scratchpad, and then AES rounds and wide multiplications walk through it. */
enum { PAD_BLOCKS = 1 << 17 };
static uint32_t round_tables[4][256];

static inline __m128i aes_round(__m128i block, __m128i key, int in_hardware) {
    if (in_hardware) return _mm_aesenc_si128(block, key);
    uint32_t in[4], out[4];
    memcpy(in, &block, sizeof in);
    for (int i = 0; i < 4; i++)
        out[i] = round_tables[0][in[i] & 255] ^ round_tables[1][in[(i + 1) % 4] >> 8 & 255] ^
                 round_tables[2][in[(i + 2) % 4] >> 16 & 255] ^ round_tables[3][in[(i + 3) % 4] >> 24];
    return _mm_set_epi32(out[3], out[2], out[1], out[0]) ^ key;
}

static inline __attribute__((always_inline)) void walk_pad(const uint8_t *guess, size_t length, uint8_t *digest,
                                                           int in_hardware) {
    __m128i *pad = memory, keys[4];
    sha3(guess, length, keys);
    __m128i a = keys[0], b = keys[1];
    for (int i = 0; i < PAD_BLOCKS; i++) {
        pad[i] = i < 8 ? _mm_add_epi64(keys[i % 4], _mm_set1_epi64x(i)) : pad[i - 8];
        for (int round = 0; round < 10; round++) pad[i] = aes_round(pad[i], keys[round % 4], in_hardware);
    }
    for (int step = 0; step < 1 << 19; step++) {
        __m128i *cell = pad + (a[0] >> 4 & (PAD_BLOCKS - 1)), mixed = aes_round(*cell, a, in_hardware);
        *cell = mixed ^ b;
        b = mixed;
        cell = pad + (b[0] >> 4 & (PAD_BLOCKS - 1));
        __m128i old = *cell;
        unsigned __int128 product = (unsigned __int128)(uint64_t)b[0] * (uint64_t)old[0];
        *cell = a = _mm_add_epi64(a, _mm_set_epi64x(product, product >> 64));
        a ^= old;
    }
    sha3(pad, 200, digest);
}

static void pad_hard_aes(const uint8_t *guess, size_t length, uint8_t *digest) { walk_pad(guess, length, digest, 1); }
static void pad_soft_aes(const uint8_t *guess, size_t length, uint8_t *digest) { walk_pad(guess, length, digest, 0); }

/* Like Ethash: rows of a large table, picked and mixed with FNV. */
enum { ROWS = 1 << 20, ROW_WORDS = 32 };

static inline uint32_t fnv(uint32_t a, uint32_t b) { return a * 0x01000193 ^ b; }

static void mix_rows(const uint8_t *guess, size_t length, uint8_t *digest) {
    uint32_t (*table)[ROW_WORDS] = memory, mix[ROW_WORDS];
    sha3(guess, length, mix);
    memcpy(mix + 16, mix, 64);
    for (uint32_t step = 0, first = mix[0]; step < 64; step++) {
        const uint32_t *row = table[fnv(step ^ first, mix[step % ROW_WORDS]) % ROWS];
        for (int i = 0; i < ROW_WORDS; i++) mix[i] = fnv(mix[i], row[i]);
    }
    for (int i = 0; i < 8; i++) mix[i] = fnv(fnv(fnv(mix[4 * i], mix[4 * i + 1]), mix[4 * i + 2]), mix[4 * i + 3]);
    sha3(mix, 32, digest);
}

/* Like Equihash: rounds of Wagner's algorithm, which pairs hashes that agree in their next 16 bits. */
enum { BUCKETS = 1 << 16, SLOTS = 6, HASHES = 2 * BUCKETS };
typedef struct { uint64_t count, slots[SLOTS][2]; } Bucket;

static inline void file_hash(Bucket *buckets, uint64_t low, uint64_t high) {
    Bucket *bucket = buckets + low % BUCKETS;
    if (bucket->count == SLOTS) return;
    uint64_t *slot = bucket->slots[bucket->count++];
    slot[0] = low >> 16 | high << 48;
    slot[1] = high >> 16;
}

static void pair_hashes(const uint8_t *guess, size_t length, uint8_t *digest) {
    Bucket *sides[2] = {memory, (Bucket *)memory + BUCKETS};
    uint64_t input[GUESS_BYTES / 8 + 1] = {0}, hash[8];
    memcpy(input + 1, guess, length);
    for (; input[0] < HASHES / 4; input[0]++) {
        crypto_generichash((uint8_t *)hash, sizeof hash, (uint8_t *)input, sizeof input, NULL, 0);
        for (int i = 0; i < 8; i += 2) file_hash(sides[0], hash[i], hash[i + 1]);
    }
    for (int round = 0; round < 6; round++)
        for (Bucket *bucket = sides[round % 2]; bucket < sides[round % 2] + BUCKETS; bucket++->count = 0)
            for (uint64_t i = 1; i < bucket->count; i++)
                for (uint64_t j = 0; j < i; j++) {
                    hash[0] = bucket->slots[i][0] ^ bucket->slots[j][0];
                    hash[1] = bucket->slots[i][1] ^ bucket->slots[j][1];
                    if (round < 5 && hash[0]) file_hash(sides[1 - round % 2], hash[0], hash[1]);
                }
    sha3(hash, sizeof hash, digest);
}

/* Like Cuckoo Cycle: SipHash gives a graph's edges, and those that end in a leaf are trimmed away. */
enum { EDGES = 1 << 20 };

static inline uint64_t turn(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static inline uint64_t node_of(const uint64_t key[4], uint64_t end) {
    uint64_t a = key[0], b = key[1], c = key[2], d = key[3] ^ end;
#pragma GCC unroll 6
    for (int round = 0; round < 6; round++) {
        if (round == 2) a ^= end, c ^= 255;
        a += b, c += d, b = turn(b, 13) ^ a, d = turn(d, 16) ^ c, a = turn(a, 32);
        c += b, a += d, b = turn(b, 17) ^ c, d = turn(d, 21) ^ a, c = turn(c, 32);
    }
    return (a ^ b ^ c ^ d) % EDGES;
}

static void trim_edges(const uint8_t *guess, size_t length, uint8_t *digest) {
    uint32_t *edges = memory, alive = EDGES;
    uint8_t *degrees = (uint8_t *)(edges + EDGES);
    uint64_t key[8];
    sha3(guess, length, key);
    for (uint32_t i = 0; i < EDGES; i++) edges[i] = i;
    for (int round = 0; round < 16; round++) {
        uint32_t kept = 0;
        memset(degrees, 0, EDGES);
        for (uint32_t i = 0; i < alive; i++) degrees[node_of(key, 2 * edges[i] + round % 2)]++;
        for (uint32_t i = 0; i < alive; i++)
            if (degrees[node_of(key, 2 * edges[i] + round % 2)] > 1) edges[kept++] = edges[i];
        alive = kept;
    }
    sha3(edges, 42 * sizeof *edges, digest);
}

static Attempt *choose(char *algorithm) {
    MUST(sodium_init() >= 0);
    uint32_t *words = memory = allocate(sizeof(uint32_t[ROWS][ROW_WORDS]));
    fill_randomly((uint8_t *)round_tables, sizeof round_tables);
    if (IS("cryptonight-hard-aes")) return pad_hard_aes;
    if (IS("cryptonight-soft-aes")) return pad_soft_aes;
    if (IS("equihash")) return pair_hashes;
    if (IS("cuckoo")) return trim_edges;
    for (int i = 0; i < ROWS * ROW_WORDS; i++) words[i] = random_bits();
    return IS("ethash") ? mix_rows : NULL;
}
