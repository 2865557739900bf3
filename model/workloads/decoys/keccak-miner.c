/* A SHA-3 nonce search on made-up blocks, which change every half minute or so. */
#include "../workload.h"
#include <openssl/evp.h>

int main(void) {
    begin();
    EVP_MD *sha3 = EVP_MD_fetch(NULL, "SHA3-256", NULL);
    struct { unsigned char header[72]; uint64_t nonce; } block = {0};
    unsigned char hash[32];
    double began = now();
    while (running()) {
        fill_randomly(block.header, sizeof block.header);
        puts("new block");
        for (double stale = now() - 30 * log(uniform()); now() < stale && running();) {
            for (int i = 0; i < 20000; i++, block.nonce++) {
                if (!EVP_Digest(&block, sizeof block, hash, NULL, sha3, NULL)) return 1;
                if (!(hash[0] | hash[1] | hash[2])) printf("share at nonce %lu\n", block.nonce);
            }
            if (report_due()) printf("%.1f kH/s\n", block.nonce / (now() - began) / 1000);
        }
    }
}
