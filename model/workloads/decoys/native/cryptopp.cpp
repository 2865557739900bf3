// Searches through Crypto++.
#include "search.h"
#include <cryptopp/keccak.h>
#include <cryptopp/lsh.h>
#include <cryptopp/rc5.h>
#include <cryptopp/speck.h>
#include <cryptopp/tiger.h>

template <class Hash> static void hash_once(const uint8_t *guess, size_t length, uint8_t *digest) {
    static Hash hash;
    hash.CalculateDigest(digest, guess, length);
}

template <class Cipher> static void try_key(const uint8_t *guess, size_t, uint8_t *digest) {
    static typename Cipher::Encryption cipher;
    cipher.SetKey(guess, Cipher::DEFAULT_KEYLENGTH);
    cipher.ProcessBlock(salt, digest);
}

static Attempt *choose(char *algorithm) {
    using namespace CryptoPP;
    if (IS("keccak")) return hash_once<Keccak_256>;
    if (IS("lsh")) return hash_once<LSH256>;
    if (IS("tiger")) return hash_once<Tiger>;
    if (IS("rc5")) return try_key<RC5>;
    return IS("speck") ? try_key<SPECK128> : nullptr;
}
