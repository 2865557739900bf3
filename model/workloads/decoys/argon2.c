/* A search for a made-up Argon2id password. Every guess takes its memory anew. */
#include "../workload.h"
#include <argon2.h>

int main(void) {
    begin();
    uint32_t passes = between(1, 4), kibibytes = 1 << between(13, 18);
    char word[11];
    unsigned char salt[16], target[32], hash[32];
    fill_randomly(salt, sizeof salt);
    make_up_secret(word);
    if (argon2id_hash_raw(passes, kibibytes, 1, word, 10, salt, 16, target, 32)) return 1;
    for (uint64_t guess = 0; running(); guess++) {
        spell(guess, word);
        if (argon2id_hash_raw(passes, kibibytes, 1, word, 10, salt, 16, hash, 32)) return 1;
        if (!memcmp(hash, target, sizeof hash)) puts("found");
        if (report_due()) printf("%lu guesses\n", guess);
    }
}
