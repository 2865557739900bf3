/* A short tour of random cities by simulated annealing, with a table of distances. */
#include "../workload.h"

int main(void) {
    begin();
    long count = between(200, 5000);
    float *x = allocate(count * sizeof *x), *y = allocate(count * sizeof *y);
    float (*distance)[count] = allocate(count * sizeof *distance);
    int *tour = allocate(count * sizeof *tour);
    for (int i = 0; i < count; i++) tour[i] = i, x[i] = uniform(), y[i] = uniform();
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++) distance[i][j] = hypot(x[i] - x[j], y[i] - y[j]);
    for (double heat = 0.1; running(); heat *= 0.999) {
        for (int move = 0; move < 50000; move++) {
            long i = between(1, count - 3), j = between(i + 1, count - 2);
            double change = distance[tour[i - 1]][tour[j]] + distance[tour[i]][tour[j + 1]]
                          - distance[tour[i - 1]][tour[i]] - distance[tour[j]][tour[j + 1]];
            if (change > -heat * log(uniform())) continue;
            for (; i < j; i++, j--) {
                int city = tour[i];
                tour[i] = tour[j];
                tour[j] = city;
            }
        }
        if (report_due()) checkpoint(tour, count * sizeof *tour);
    }
}
