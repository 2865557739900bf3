// Short loops round libraries for big numbers and finite fields.
#include <NTL/GF2XFactoring.h>
#include <NTL/lzz_pXFactoring.h>
#include <flint/nmod_mat.h>
#include <gmp.h>
#include <isa-l/erasure_code.h>
#include <m4ri/m4ri.h>

#include "table.h"

static void prime_gaps() {
    mpz_t prime;
    mpz_init(prime);
    mpz_ui_pow_ui(prime, 3, between(150, 600));
    while (running()) mpz_nextprime(prime, prime);
}

static void modular_determinants() {
    nmod_mat_t matrix;
    nmod_mat_init(matrix, 400, 400, (1UL << 61) - 1);
    while (running()) {
        for (int i = 0; i < 400 * 400; i++) nmod_mat_entry(matrix, i / 400, i % 400) = random_word() >> 4;
        result = nmod_mat_det(matrix);
    }
}

static void factor_polynomials() {
    NTL::zz_p::init(1000003);
    while (running()) {
        NTL::zz_pX polynomial = NTL::random_zz_pX(800);
        SetCoeff(polynomial, 800);
        result = CanZass(polynomial).length();
    }
}

static void binary_polynomials() {
    while (running()) result = IterIrredTest(NTL::random_GF2X(20000));
}

static void binary_ranks() {
    mzd_t *matrix = mzd_init(8000, 8000);
    while (running()) mzd_randomize(matrix), result = mzd_echelonize_m4ri(matrix, 1, 0);
}

// Reed-Solomon parity for standard input, on standard output.
static void parity() {
    enum { DATA = 10, SPARE = 20, SIZE = 1 << 15 };
    static unsigned char code[(DATA + SPARE) * DATA], tables[32 * DATA * SPARE], blocks[DATA + SPARE][SIZE];
    unsigned char *starts[DATA + SPARE];
    for (int i = 0; i < DATA + SPARE; i++) starts[i] = blocks[i];
    gf_gen_cauchy1_matrix(code, DATA + SPARE, DATA);
    ec_init_tables(DATA, SPARE, code + DATA * DATA, tables);
    while (fread(blocks, SIZE, DATA, stdin) == DATA) {
        ec_encode_data(SIZE, DATA, SPARE, tables, starts, starts + DATA);
        fwrite(blocks[DATA], SIZE, SPARE, stdout);
    }
}

MAIN(WORKLOAD(prime_gaps), WORKLOAD(modular_determinants), WORKLOAD(factor_polynomials), WORKLOAD(binary_polynomials),
     WORKLOAD(binary_ranks), WORKLOAD(parity))
