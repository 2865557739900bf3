/* Searches through Nettle: any of its digests or block ciphers by name. */
#include "search.h"
#include <nettle/nettle-meta.h>

static const struct nettle_hash *hash;
static const struct nettle_cipher *cipher;
static void *context;

static void hash_once(const uint8_t *guess, size_t length, uint8_t *digest) {
    hash->init(context);
    hash->update(context, length, guess);
    hash->digest(context, hash->digest_size, digest);
}

static void try_key(const uint8_t *guess, size_t length, uint8_t *digest) {
    cipher->set_encrypt_key(context, guess);
    cipher->encrypt(context, 16, digest, salt);
}

static Attempt *choose(char *algorithm) {
    context = allocate(1 << 16);
    if ((hash = nettle_lookup_hash(algorithm))) return hash_once;
    for (int i = 0; (cipher = nettle_get_ciphers()[i]); i++)
        if (IS(cipher->name)) return try_key;
    return NULL;
}
