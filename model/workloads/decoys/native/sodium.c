/* Searches through libsodium. */
#include "search.h"
#include <sodium.h>

static void blake2b(const uint8_t *guess, size_t length, uint8_t *digest) {
    crypto_generichash(digest, 32, guess, length, NULL, 0);
}

static void chacha20(const uint8_t *guess, size_t length, uint8_t *digest) {
    crypto_stream_chacha20_xor(digest, salt, sizeof salt, salt, guess);
}

static void scrypt(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(!crypto_pwhash_scryptsalsa208sha256_ll(guess, length, salt, 16, 16384, 8, 1, digest, 32));
}

static void argon2i(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(!crypto_pwhash(digest, 32, (const char *)guess, length, salt, 6, 1 << 24, crypto_pwhash_ALG_ARGON2I13));
}

static void ed25519(const uint8_t *guess, size_t length, uint8_t *digest) {
    uint8_t private_key[crypto_sign_SECRETKEYBYTES];
    crypto_sign_seed_keypair(digest, private_key, guess);
}

static Attempt *choose(char *algorithm) {
    MUST(sodium_init() >= 0);
    if (IS("blake2b")) return blake2b;
    if (IS("chacha20")) return chacha20;
    if (IS("scrypt")) return scrypt;
    if (IS("argon2i")) return argon2i;
    return IS("ed25519") ? ed25519 : NULL;
}
