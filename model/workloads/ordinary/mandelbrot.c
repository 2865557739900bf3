/* The area of the Mandelbrot set by sampling. It prints only its result. */
#include "../workload.h"

int main(void) {
    begin();
    long limit = between(5000, 100000), inside = 0, samples = 0;
    while (running())
        for (int i = 0; i < 100; i++, samples++) {
            double real = 2.5 * uniform() - 2, imaginary = 1.25 * uniform(), x = 0, y = 0;
            long step = 0;
            for (; step < limit && x * x + y * y < 4; step++) {
                double next = x * x - y * y + real;
                y = 2 * x * y + imaginary;
                x = next;
            }
            inside += step == limit;
        }
    printf("area %.5f\n", 6.25 * inside / samples);
}
