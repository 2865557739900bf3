/* RandomX on a made-up key, in light mode with its compiler and the AES instructions.
 * The algorithm changes that if it holds the words fast, interpreter or soft-aes. */
#include "search.h"
#include <randomx.h>

static randomx_vm *machine;

static void hash_once(const uint8_t *guess, size_t length, uint8_t *digest) {
    randomx_calculate_hash(machine, guess, length, digest);
}

static Attempt *choose(char *algorithm) {
    randomx_flags flags = randomx_get_flags();
    if (strstr(algorithm, "interpreter")) flags &= ~RANDOMX_FLAG_JIT;
    if (strstr(algorithm, "soft-aes")) flags &= ~RANDOMX_FLAG_HARD_AES;
    if (strstr(algorithm, "fast")) {
        /* Filling the dataset takes a minute. It is left empty, which changes the hashes but not the code that runs. */
        randomx_dataset *dataset = randomx_alloc_dataset(flags);
        MUST(dataset);
        machine = randomx_create_vm(flags | RANDOMX_FLAG_FULL_MEM, NULL, dataset);
    } else {
        randomx_cache *cache = randomx_alloc_cache(flags);
        MUST(cache);
        randomx_init_cache(cache, salt, 32);
        machine = randomx_create_vm(flags, cache, NULL);
    }
    return machine ? hash_once : NULL;
}
