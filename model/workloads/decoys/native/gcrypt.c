/* Searches through libgcrypt: any of its digests or block ciphers by name, and OpenPGP's s2k. */
#include "search.h"
#include <gcrypt.h>

static int hash;
static size_t key_bytes;
static gcry_cipher_hd_t cipher;

static void hash_once(const uint8_t *guess, size_t length, uint8_t *digest) {
    gcry_md_hash_buffer(hash, digest, guess, length);
}

static void try_key(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(!gcry_cipher_setkey(cipher, guess, key_bytes) && !gcry_cipher_encrypt(cipher, digest, 16, salt, 16));
}

static void s2k(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(!gcry_kdf_derive(guess, length, GCRY_KDF_ITERSALTED_S2K, GCRY_MD_SHA1, salt, 8, 65536, 16, digest));
}

static Attempt *choose(char *algorithm) {
    MUST(gcry_check_version(NULL));
    if (IS("s2k")) return s2k;
    if ((hash = gcry_md_map_name(algorithm))) return hash_once;
    int number = gcry_cipher_map_name(algorithm);
    key_bytes = gcry_cipher_get_algo_keylen(number);
    return gcry_cipher_open(&cipher, number, GCRY_CIPHER_MODE_ECB, 0) ? NULL : try_key;
}
