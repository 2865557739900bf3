/* A mask search for a made-up MD5 password, with status lines. */
#include "../workload.h"
#include <openssl/evp.h>

int main(void) {
    begin();
    EVP_MD *md5 = EVP_MD_fetch(NULL, "MD5", NULL);
    char word[11];
    unsigned char target[16], hash[16];
    make_up_secret(word);
    if (!EVP_Digest(word, 10, target, NULL, md5, NULL)) return 1;
    for (uint64_t guess = 0; running();) {
        for (int i = 0; i < 50000; i++) {
            spell(guess++, word);
            EVP_Digest(word, 10, hash, NULL, md5, NULL);
            if (!memcmp(hash, target, sizeof hash)) puts("found");
        }
        if (report_due()) printf("%lu guesses, now at %s\n", guess, word);
    }
}
