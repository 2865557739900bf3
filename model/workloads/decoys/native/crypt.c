/* Searches through libcrypt. The algorithm is the prefix of one of its methods, such as $y$. */
#include "search.h"
#include <crypt.h>

static const char *setting;

static void hash_once(const uint8_t *guess, size_t length, uint8_t *digest) {
    const char *hash = crypt((const char *)guess, setting);
    MUST(hash[0] != '*');
    memcpy(digest, hash + strlen(hash) - 11, 11);
}

static Attempt *choose(char *algorithm) {
    setting = crypt_gensalt(algorithm, 0, (const char *)salt, 16);
    return setting ? hash_once : NULL;
}
