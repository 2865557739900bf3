/* A silent walk along secp256k1 towards a public key that it has just made up. */
#include "../workload.h"
#include <openssl/ec.h>
#include <openssl/obj_mac.h>

int main(void) {
    begin();
    EC_GROUP *curve = EC_GROUP_new_by_curve_name(NID_secp256k1);
    if (!curve) return 1;
    const EC_POINT *generator = EC_GROUP_get0_generator(curve);
    EC_POINT *target = EC_POINT_new(curve), *guess = EC_POINT_dup(generator, curve);
    BN_CTX *scratch = BN_CTX_new();
    BIGNUM *secret = BN_new();
    BN_set_word(secret, (uint64_t)random_bits() << 16);
    if (!EC_POINT_mul(curve, target, secret, NULL, NULL, scratch)) return 1;
    while (running())
        for (int i = 0; i < 5000; i++) {
            EC_POINT_add(curve, guess, guess, generator, scratch);
            if (!EC_POINT_cmp(curve, guess, target, scratch)) puts("found");
        }
}
