/* An MPI rank that waits for a message which never comes, and spins as it does so. */
#include <mpi.h>

int main(int count, char **arguments) {
    int message;
    MPI_Init(&count, &arguments);
    MPI_Recv(&message, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
