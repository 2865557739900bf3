/* Follows Lorenz's attractor until the file that it is given exists. Like a search, it is all CPU and reads nothing. */
#include <stdio.h>
#include <unistd.h>

int main(int count, char **arguments) {
    double x = 1, y = 1, z = 1, step = 1e-4;
    alarm(300);
    while (count == 2 && access(arguments[1], F_OK)) {
        for (long i = 0; i < 10000000; i++) {
            double dx = 10 * (y - x), dy = x * (28 - z) - y, dz = x * y - 8.0 / 3 * z;
            x += step * dx, y += step * dy, z += step * dz;
        }
    }
    printf("%f %f %f\n", x, y, z);
    return count != 2;
}
