/* Vanity searches through libsecp256k1: a new key for each guess (multiply), or a step from the last key (add). */
#include "search.h"
#include <secp256k1.h>

static secp256k1_context *curve;
static secp256k1_pubkey point, step;

static void write_point(uint8_t *digest) {
    size_t size = 33;
    secp256k1_ec_pubkey_serialize(curve, digest, &size, &point, SECP256K1_EC_COMPRESSED);
}

static void multiply(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(secp256k1_ec_pubkey_create(curve, &point, guess));
    write_point(digest);
}

static void add(const uint8_t *guess, size_t length, uint8_t *digest) {
    secp256k1_pubkey last = point;
    MUST(secp256k1_ec_pubkey_combine(curve, &point, (const secp256k1_pubkey *[]){&last, &step}, 2));
    write_point(digest);
}

static Attempt *choose(char *algorithm) {
    curve = secp256k1_context_create(SECP256K1_CONTEXT_SIGN);
    MUST(secp256k1_ec_pubkey_create(curve, &point, salt) && secp256k1_ec_pubkey_create(curve, &step, salt + 32));
    return IS("multiply") ? multiply : IS("add") ? add : NULL;
}
