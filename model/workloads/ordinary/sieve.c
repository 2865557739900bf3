/* Record gaps between primes, by a segmented sieve. */
#include "../workload.h"

int main(void) {
    begin();
    long size = 1L << between(17, 25), previous = 0, record = 0;
    char *composite = allocate(size);
    for (long low = between(1, 100) * 1000000000L; running(); low += size) {
        memset(composite, 0, size);
        for (long factor = 2; factor * factor < low + size; factor += 1 + (factor > 2))
            for (long i = (factor - low % factor) % factor; i < size; i += factor) composite[i] = 1;
        for (long i = 0; i < size; i++) {
            if (composite[i]) continue;
            if (previous && low + i - previous > record) printf("gap %ld at %ld\n", record = low + i - previous, previous);
            previous = low + i;
        }
    }
}
