/* PROGRAM SECONDS: the MPI programs beside which the starter model of nodes was recorded. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1 << 20)
#define DOUBLES(bytes) ((bytes) / (long)sizeof(double))

static double began, seconds;
static int rank, ranks;

static double elapsed(void) { return MPI_Wtime() - began; }

static int before(double time) {
    int going = elapsed() < time && elapsed() < seconds;
    MPI_Bcast(&going, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return going;
}

static double *filled(long count) {
    double *values = malloc(count * sizeof *values);
    for (long i = 0; i < count; i++) values[i] = drand48();
    return values;
}

static void iterate_map(double *values, long count, int times) {
    while (times--)
        for (long i = 0; i < count; i++) values[i] = 3.9 * values[i] * (1 - values[i]);
}

/* It works in a scratch array that it takes anew each time, and stops for a checkpoint every 40 s. */
static void phased(void) {
    long count = DOUBLES(MIB), scratch = DOUBLES(40 * MIB);
    double *state = filled(count), *sums = filled(count);
    while (before(seconds)) {
        for (double until = elapsed() + 34; before(until);) {
            double *work = filled(scratch);
            for (long at = 0; at < scratch; at += count) {
                iterate_map(work + at, count, 100);
                MPI_Allreduce(work + at, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            }
            free(work);
        }
        FILE *checkpoint = tmpfile();
        for (int copy = 0; copy < 20; copy++) fwrite(state, sizeof *state, count, checkpoint);
        fflush(checkpoint);
        fsync(fileno(checkpoint));
        fclose(checkpoint);
        sleep(6);
    }
}

/* It keeps a MiB of results for each second that it has run. */
static void growing(void) {
    long count = DOUBLES(MIB / 8), kept = 0;
    double *state = filled(count), *volatile results;
    while (before(seconds)) {
        iterate_map(state, count, 150);
        MPI_Bcast(state, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        for (; kept < 8 * elapsed(); kept++) results = filled(count);
    }
}

/* Its ranks pass blocks round a ring. With a rank for each core, it leaves none idle. */
static void ring(void) {
    long count = DOUBLES(MIB / 2), blocks = 400;
    double *all = filled(count * blocks), *taken = filled(count);
    for (long step = 0; before(seconds); step++) {
        double *block = all + step % blocks * count;
        iterate_map(block, count, 200);
        MPI_Sendrecv(block, count, MPI_DOUBLE, (rank + 1) % ranks, 0, taken, count, MPI_DOUBLE,
                     (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    began = MPI_Wtime(), seconds = atof(argv[2]);
    (!strcmp(argv[1], "phased") ? phased : !strcmp(argv[1], "growing") ? growing : ring)();
    return MPI_Finalize();
}
