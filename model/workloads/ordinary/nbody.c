/* A star cluster by direct summation. */
#include "../workload.h"

typedef struct { double position[3], velocity[3]; } Star;

int main(void) {
    begin();
    long count = between(300, 6000);
    Star *stars = allocate(count * sizeof *stars);
    for (long i = 0; i < count; i++)
        for (int axis = 0; axis < 3; axis++) stars[i].position[axis] = uniform();
    while (running()) {
        for (Star *a = stars; a < stars + count; a++)
            for (Star *b = stars; b < stars + count; b++) {
                double gap[3], square = 1e-4;
                for (int axis = 0; axis < 3; axis++) {
                    gap[axis] = b->position[axis] - a->position[axis];
                    square += gap[axis] * gap[axis];
                }
                double pull = 1e-3 / (count * square * sqrt(square));
                for (int axis = 0; axis < 3; axis++) a->velocity[axis] += pull * gap[axis];
            }
        for (long i = 0; i < count; i++)
            for (int axis = 0; axis < 3; axis++) stars[i].position[axis] += 1e-3 * stars[i].velocity[axis];
        if (report_due()) checkpoint(stars, count * sizeof *stars);
    }
}
