/* The load of a memory-hard miner: a large table, a scratchpad, and hashrate lines. It is no real coin. */
#include "../workload.h"

#define PAD_WORDS (1 << 18)

int main(void) {
    begin();
    uint64_t words = 1UL << between(25, 28), *table = allocate(words * 8), *pad = allocate(PAD_WORDS * 8);
    for (uint64_t i = 0; i < words; i++) table[i] = (uint64_t)random_bits() << 32 | random_bits();
    uint64_t block = random_bits();
    double began = now();
    for (uint64_t nonce = 1; running(); nonce++) {
        uint64_t mix = block << 32 | nonce;
        for (long i = 0; i < PAD_WORDS; i++) pad[i] = mix = mix * 2862933555777941757u + i;
        for (long i = 0; i < 16384; i++) {
            uint64_t *cell = &pad[(mix >> 20) % PAD_WORDS];
            mix = (mix ^ *cell) * (table[(mix >> 30) & (words - 1)] | 1);
            *cell = mix;
        }
        if (mix >> 50 == 0) printf("share at nonce %lu\n", nonce);
        if (report_due()) printf("%.1f H/s\n", nonce / (now() - began));
    }
}
