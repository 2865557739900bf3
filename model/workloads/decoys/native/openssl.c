/* Searches through OpenSSL: any of its digests or ciphers by name, and those that choose() lists. */
#include "search.h"
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/obj_mac.h>
#include <openssl/rsa.h>

static EVP_MD *hash;
static EVP_MD_CTX *hashing;
static EVP_CIPHER_CTX *encrypting;

static void hash_once(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(EVP_DigestInit_ex(hashing, hash, NULL) && EVP_DigestUpdate(hashing, guess, length));
    MUST(EVP_DigestFinal_ex(hashing, digest, NULL));
}

static void hash_twice(const uint8_t *guess, size_t length, uint8_t *digest) {
    hash_once(guess, length, digest);
    hash_once(digest, 32, digest);
}

static void try_key(const uint8_t *guess, size_t length, uint8_t *digest) {
    int written;
    MUST(EVP_EncryptInit_ex(encrypting, NULL, NULL, guess, salt));
    MUST(EVP_EncryptUpdate(encrypting, digest, &written, salt, 32));
}

static void pbkdf2(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(PKCS5_PBKDF2_HMAC((const char *)guess, length, salt, 16, 2048, EVP_sha512(), 64, digest));
}

static void scrypt(const uint8_t *guess, size_t length, uint8_t *digest) {
    MUST(EVP_PBE_scrypt((const char *)guess, length, guess, length, 1024, 1, 1, 0, digest, 32));
}

/* The two vanity searches draw a new key each time, and need no guess. */
static void new_rsa_key(const uint8_t *guess, size_t length, uint8_t *digest) {
    uint8_t *encoded = NULL;
    EVP_PKEY *key = EVP_RSA_gen(1024);
    MUST(key);
    int size = i2d_PublicKey(key, &encoded);
    MUST(size > 0 && EVP_Digest(encoded, size, digest, NULL, EVP_sha1(), NULL));
    OPENSSL_free(encoded);
    EVP_PKEY_free(key);
}

static void new_p256_key(const uint8_t *guess, size_t length, uint8_t *digest) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    MUST(key && EVP_PKEY_get_octet_string_param(key, "pub", digest, DIGEST_BYTES, NULL));
    EVP_PKEY_free(key);
}

static Attempt *choose(char *algorithm) {
    if (IS("pbkdf2-sha512")) return pbkdf2;
    if (IS("scrypt")) return scrypt;
    if (IS("rsa")) return new_rsa_key;
    if (IS("p256")) return new_p256_key;
    hashing = EVP_MD_CTX_new();
    if ((hash = EVP_MD_fetch(NULL, IS("sha256d") ? "sha256" : algorithm, NULL)))
        return IS("sha256d") ? hash_twice : hash_once;
    encrypting = EVP_CIPHER_CTX_new();
    return EVP_EncryptInit_ex(encrypting, EVP_CIPHER_fetch(NULL, algorithm, NULL), NULL, NULL, NULL) ? try_key : NULL;
}
