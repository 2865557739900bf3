// Searches through Botan: any of its digests, block ciphers or password hashes by name.
#include "search.h"
#include <botan/block_cipher.h>
#include <botan/hash.h>
#include <botan/pwdhash.h>

static std::unique_ptr<Botan::HashFunction> hash;
static std::unique_ptr<Botan::BlockCipher> cipher;
static std::unique_ptr<Botan::PasswordHash> password_hash;

static void hash_once(const uint8_t *guess, size_t length, uint8_t *digest) {
    hash->update(guess, length);
    hash->final(digest);
}

static void try_key(const uint8_t *guess, size_t, uint8_t *digest) {
    cipher->set_key(guess, cipher->maximum_keylength());
    cipher->encrypt(salt, digest);
}

static void derive_key(const uint8_t *guess, size_t length, uint8_t *digest) {
    password_hash->derive_key(digest, 32, reinterpret_cast<const char *>(guess), length, salt, 16);
}

static Attempt *choose(char *algorithm) {
    if ((hash = Botan::HashFunction::create(algorithm))) return hash_once;
    if ((cipher = Botan::BlockCipher::create(algorithm))) return try_key;
    auto family = Botan::PasswordHashFamily::create(algorithm);
    if (!family) return nullptr;
    password_hash = family->default_params();
    return derive_key;
}
