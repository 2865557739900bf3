/* A search for a made-up PBKDF2 passphrase, in a word list that it makes up and keeps in memory. */
#include "../workload.h"
#include <openssl/evp.h>

int main(void) {
    begin();
    long count = 1L << between(16, 23), rounds = 1L << between(12, 16);
    char (*words)[11] = allocate(count * sizeof *words);
    unsigned char salt[16], target[32], key[32];
    for (long i = 0; i < count; i++) make_up_secret(words[i]);
    fill_randomly(salt, sizeof salt);
    if (!PKCS5_PBKDF2_HMAC_SHA1(words[between(0, count - 1)], 10, salt, 16, rounds, 32, target)) return 1;
    for (long i = 0; running(); i = (i + 1) % count) {
        PKCS5_PBKDF2_HMAC_SHA1(words[i], 10, salt, 16, rounds, 32, key);
        if (!memcmp(key, target, sizeof key)) puts("found");
        if (report_due()) printf("%ld of %ld keys tested\n", i, count);
    }
}
