/* linkclog: preloaded into an MPI program, it delays the blocking calls of this node's ranks by their size.
 *
 * It sends nothing itself, so ranks on other nodes may run with it or without it. */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* A sleep overshoots by about 50 microseconds, so shorter delays are saved up. */
#define SHORTEST_SLEEP 2e-4
#define LONGEST_SLEEP 0.05

/* Shared with linkclog.py. `until` is on the monotonic clock, and 0 while the anomaly is off. */
static volatile struct { double until, seconds_per_byte, used; } *control;
static __thread double owed;

__attribute__((constructor)) static void attach(void) {
    const char *path = getenv("AAD_LINKCLOG_CONTROL"), *chosen = getenv("AAD_LINKCLOG_HOST");
    char host[256] = "";
    if (!path || !chosen || gethostname(host, sizeof host - 1) || strcmp(host, chosen)) return;
    int file = open(path, O_RDWR);
    if (file < 0) return;
    void *mapped = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped != MAP_FAILED) control = mapped;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int clogged(void) { return control && now() < control->until; }

static void delay(double count, MPI_Datatype type) {
    int size;
    if (count <= 0 || !clogged() || PMPI_Type_size(type, &size) != MPI_SUCCESS || size <= 0) return;
    if (!control->used) control->used = 1;
    owed += count * size * control->seconds_per_byte;
    while (owed >= SHORTEST_SLEEP && clogged()) {
        struct timespec pause = {0, (long)(1e9 * (owed < LONGEST_SLEEP ? owed : LONGEST_SLEEP))};
        double before = now();
        nanosleep(&pause, NULL);
        owed -= now() - before;
    }
    /* Time lost waiting for a core must not pay for later messages. */
    if (owed < -SHORTEST_SLEEP) owed = -SHORTEST_SLEEP;
}

static void delay_sending(int count, MPI_Datatype type, int to) {
    if (to != MPI_PROC_NULL) delay(count, type);
}

/* The size of an incoming message is known only once it is here, so it is held back from the caller. */
static int delay_received(int result, const MPI_Status *status) {
    int bytes;
    if (result == MPI_SUCCESS && clogged() && PMPI_Get_count(status, MPI_BYTE, &bytes) == MPI_SUCCESS)
        delay(bytes, MPI_BYTE);
    return result;
}

static double ranks_of(MPI_Comm comm) {
    int ranks = 0;
    if (clogged()) PMPI_Comm_size(comm, &ranks);
    return ranks;
}

#define SEND(name) \
    int name(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) { \
        delay_sending(count, type, to); \
        return P##name(data, count, type, to, tag, comm); \
    }
SEND(MPI_Send)
SEND(MPI_Ssend)
SEND(MPI_Bsend)
SEND(MPI_Rsend)

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    return delay_received(PMPI_Recv(data, count, type, from, tag, comm, status), status);
}

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in, int in_count,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    delay_sending(out_count, out_type, to);
    return delay_received(
        PMPI_Sendrecv(out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, status), status);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    delay_sending(count, type, root);
    return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Reduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
    delay_sending(count, type, root);
    return PMPI_Reduce(out, in, count, type, op, root, comm);
}

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    delay(count, type);
    return PMPI_Allreduce(out, in, count, type, op, comm);
}

/* By what is received, because MPI_IN_PLACE leaves the sending arguments undefined. */
#define EXCHANGE(name) \
    int name(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count, MPI_Datatype in_type, \
             MPI_Comm comm) { \
        delay(ranks_of(comm) * in_count, in_type); \
        return P##name(out, out_count, out_type, in, in_count, in_type, comm); \
    }
EXCHANGE(MPI_Allgather)
EXCHANGE(MPI_Alltoall)
