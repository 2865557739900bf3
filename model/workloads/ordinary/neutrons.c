/* Monte Carlo transport through a slab, with a tally of where particles are absorbed. */
#include "../workload.h"

int main(void) {
    begin();
    long cells = 1L << between(8, 21), passed = 0, born = 0;
    double thickness = between(3, 12), *absorbed = allocate(cells * sizeof *absorbed);
    while (running()) {
        for (int particle = 0; particle < 100000; particle++, born++) {
            double depth = -log(uniform());
            while (depth >= 0 && depth < thickness && uniform() > 0.05) depth -= (2 * uniform() - 1) * log(uniform());
            if (depth >= thickness) passed++;
            else if (depth >= 0) absorbed[(long)(depth / thickness * cells)]++;
        }
        if (report_due()) printf("%ld histories, transmission %.7f\n", born, (double)passed / born);
    }
    checkpoint(absorbed, cells * sizeof *absorbed);
}
