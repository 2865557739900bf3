/* Key searches with no library, as someone would write them for one job. They are built with several sets of flags. */
#include "search.h"

#define ROTATE(word, bits) ((word) << (bits) | (word) >> (32 - (bits)))
#define SWAP(a, b) do { uint8_t kept = a; a = b; b = kept; } while (0)

typedef uint32_t Lanes __attribute__((vector_size(32)));
static const Lanes lane_numbers = {0, 1, 2, 3, 4, 5, 6, 7};

static void xtea(const uint8_t *guess, size_t length, uint8_t *digest) {
    uint32_t key[4], block[2], sum = 0;
    memcpy(key, guess, sizeof key);
    memcpy(block, salt, sizeof block);
    for (int round = 0; round < 32; round++) {
        block[0] += ((block[1] << 4 ^ block[1] >> 5) + block[1]) ^ (sum + key[sum & 3]);
        sum += 0x9e3779b9;
        block[1] += ((block[0] << 4 ^ block[0] >> 5) + block[0]) ^ (sum + key[sum >> 11 & 3]);
    }
    memcpy(digest, block, sizeof block);
}

static void rc4(const uint8_t *guess, size_t length, uint8_t *digest) {
    uint8_t state[256], j = 0;
    for (int i = 0; i < 256; i++) state[i] = i;
    for (int i = 0; i < 256; i++) {
        j += state[i] + guess[i % 8];
        SWAP(state[i], state[j]);
    }
    j = 0;
    for (int i = 1; i <= 8; i++) {
        j += state[i];
        SWAP(state[i], state[j]);
        digest[i - 1] = state[(uint8_t)(state[i] + state[j])];
    }
}

#define QUARTER_ROUND(a, b, c, d) \
    (a += b, d = ROTATE(d ^ a, 16), c += d, b = ROTATE(b ^ c, 12), \
     a += b, d = ROTATE(d ^ a, 8), c += d, b = ROTATE(b ^ c, 7))

/* ChaCha's rounds for eight keys at once. */
static void chacha_lanes(const uint8_t *guess, size_t length, uint8_t *digest) {
    uint32_t words[16];
    Lanes x[16];
    memcpy(words, salt, sizeof words);
    memcpy(words + 4, guess, 32);
    for (int i = 0; i < 16; i++) x[i] = words[i] + (i == 11 ? lane_numbers : (Lanes){0});
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 4; i++) QUARTER_ROUND(x[i], x[4 + i], x[8 + i], x[12 + i]);
        for (int i = 0; i < 4; i++) QUARTER_ROUND(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
    }
    memcpy(digest, x, sizeof *x);
}

/* A cipher in the manner of KeeLoq: a shift register that takes one bit of the key in each round. */
static void shift_register(const uint8_t *guess, size_t length, uint8_t *digest) {
    uint64_t key;
    uint32_t x;
    memcpy(&key, guess, sizeof key);
    memcpy(&x, salt, sizeof x);
    for (int round = 0; round < 528; round++) {
        int taps = (x >> 1 & 1) | (x >> 8 & 2) | (x >> 18 & 4) | (x >> 23 & 8) | (x >> 27 & 16);
        x = x >> 1 | (x ^ x >> 16 ^ (uint32_t)(key >> round % 64) ^ 0x3a5c742e >> taps) << 31;
    }
    memcpy(digest, &x, sizeof x);
}

static Attempt *choose(char *algorithm) {
    if (IS("xtea")) return xtea;
    if (IS("rc4")) return rc4;
    if (IS("chacha")) return chacha_lanes;
    return IS("shift-register") ? shift_register : NULL;
}
