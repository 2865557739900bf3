/* The mean heat flux of the Lorenz system, over a sweep of its Rayleigh number. */
#include "../workload.h"

int main(void) {
    begin();
    long steps = between(5, 40) * 1000000;
    for (double rho = 24 + uniform(); running(); rho += 0.01) {
        double x = 1, y = uniform(), z = 20, flux = 0, dt = 1e-4;
        for (long step = 0; step < steps; step++) {
            x += dt * 10 * (y - x);
            y += dt * (x * (rho - z) - y);
            z += dt * (x * y - 8 * z / 3);
            flux += x * y;
        }
        if (report_due()) printf("rho %.2f flux %.5f\n", rho, flux / steps);
    }
}
