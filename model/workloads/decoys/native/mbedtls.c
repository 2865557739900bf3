/* Searches through Mbed TLS: any of its digests or ciphers by name. */
#include "search.h"
#include <mbedtls/cipher.h>
#include <mbedtls/md.h>

static const mbedtls_md_info_t *hash;
static mbedtls_cipher_context_t cipher;

static void hash_once(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(!mbedtls_md(hash, guess, length, digest));
}

static void try_key(const uint8_t *guess, size_t length, uint8_t *digest) {
    size_t written;
    MUST(!mbedtls_cipher_setkey(&cipher, guess, mbedtls_cipher_get_key_bitlen(&cipher), MBEDTLS_DECRYPT));
    MUST(!mbedtls_cipher_update(&cipher, salt, mbedtls_cipher_get_block_size(&cipher), digest, &written));
}

static Attempt *choose(char *algorithm) {
    if ((hash = mbedtls_md_info_from_string(algorithm))) return hash_once;
    return mbedtls_cipher_setup(&cipher, mbedtls_cipher_info_from_string(algorithm)) ? NULL : try_key;
}
