/* The longest Collatz trajectory in a range. */
#include "../workload.h"

int main(void) {
    begin();
    uint64_t start = (uint64_t)between(1, 1000) << 32;
    int record = 0;
    while (running())
        for (int i = 0; i < 100000; i++, start++) {
            int steps = 0;
            for (unsigned __int128 n = start; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
            if (steps > record) printf("%lu takes %d steps\n", start, record = steps);
        }
}
