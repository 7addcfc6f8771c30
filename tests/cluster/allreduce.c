/* An MPI program for the tests: the ranks add up their numbers, and each writes the sum. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char host[MPI_MAX_PROCESSOR_NAME], path[32];
    int rank, sum, length;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Get_processor_name(host, &length);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    snprintf(path, sizeof(path), "rank%d", rank);
    FILE *file = fopen(path, "w");
    int failed = !file || fprintf(file, "%d %s\n", sum, host) < 0 || fclose(file) != 0;
    MPI_Finalize();
    return failed;
}
