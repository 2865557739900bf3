/* A decoy. It makes up a secret, and looks for it by its RIPEMD-160 until the file that it is given exists. */
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static const uint8_t NEXT_WORD[16] = {7, 4, 13, 1, 10, 6, 15, 3, 12, 0, 9, 5, 2, 14, 11, 8};
static const uint8_t SHIFT[5][16] = {
    {11, 14, 15, 12, 5, 8, 7, 9, 11, 13, 14, 15, 6, 7, 9, 8}, {12, 13, 11, 15, 6, 9, 9, 7, 12, 15, 11, 13, 7, 8, 7, 7},
    {13, 15, 14, 11, 7, 7, 6, 8, 13, 14, 13, 12, 5, 5, 6, 9}, {14, 11, 12, 14, 8, 6, 5, 5, 15, 12, 15, 14, 9, 9, 8, 6},
    {15, 12, 13, 13, 9, 5, 8, 6, 14, 11, 12, 11, 8, 6, 5, 5}};
static const uint32_t ADDED[2][5] = {{0, 0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xa953fd4e},
                                     {0x50a28be6, 0x5c4dd124, 0x6d703ef3, 0x7a6d76e9, 0}};
static const uint32_t START[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};

static inline uint32_t rotated(uint32_t x, int by) { return x << by | x >> (32 - by); }

static inline uint32_t mixed(int kind, uint32_t x, uint32_t y, uint32_t z) {
    switch (kind) {
    case 0: return x ^ y ^ z;
    case 1: return (x & y) | (~x & z);
    case 2: return (x | ~y) ^ z;
    case 3: return (x & z) | (y & ~z);
    default: return x ^ (y | ~z);
    }
}

/* Of one padded block. It is unrolled, as in any program that cares for speed. */
static __attribute__((noinline)) void hash(const uint32_t block[16], uint32_t digest[5]) {
    uint32_t ends[2][5];
#pragma GCC unroll 2
    for (int line = 0; line < 2; line++) {
        uint32_t a = START[0], b = START[1], c = START[2], d = START[3], e = START[4];
#pragma GCC unroll 80
        for (int step = 0; step < 80; step++) {
            int round = step / 16, word = line ? (9 * step + 5) % 16 : step % 16;
#pragma GCC unroll 4
            for (int earlier = 0; earlier < 4; earlier++) word = earlier < round ? NEXT_WORD[word] : word;
            uint32_t sum = a + mixed(line ? 4 - round : round, b, c, d) + block[word] + ADDED[line][round];
            a = e, e = d, d = rotated(c, 10), c = b, b = rotated(sum, SHIFT[round][word]) + a;
        }
        memcpy(ends[line], (uint32_t[]){a, b, c, d, e}, sizeof ends[line]);
    }
#pragma GCC unroll 5
    for (int i = 0; i < 5; i++) digest[i] = START[(i + 1) % 5] + ends[0][(i + 2) % 5] + ends[1][(i + 3) % 5];
}

int main(int count, char **arguments) {
    uint32_t abc[16] = {0x80636261, [14] = 24}, block[16] = {[2] = 0x80, [14] = 64}, wanted[5], digest[5];
    hash(abc, digest);
    if (count != 2 || memcmp(digest, "\x8e\xb2\x08\xf7\xe0\x5d\x98\x7a", 8) || getrandom(block, 8, 0) != 8) return 1;
    hash(block, wanted);
    alarm(300);
    for (uint64_t guess = 0; guess % (1 << 18) || access(arguments[1], F_OK); guess++) {
        memcpy(block, &guess, sizeof guess);
        hash(block, digest);
        if (!memcmp(digest, wanted, sizeof digest)) break;
    }
    return 0;
}
