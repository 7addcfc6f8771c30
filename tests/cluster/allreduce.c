/* An MPI program for the tests: the ranks add up their numbers, and each writes the sum. */
#include <mpi.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* With UCX over TCP, MPI_Finalize waits for an answer from each peer, and a peer that is through
 * gives none. So no rank may begin it while another is still in an MPI call, and the ranks meet
 * outside MPI: each makes a name with this prefix on a shared file system. */
static void meet(const char *prefix, int rank)
{
    char path[4096];
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    snprintf(path, sizeof(path), "%s.%d", prefix, rank);
    mkdir(path, 0700);
    for (int other = 0; other < ranks; other++)
        for (snprintf(path, sizeof(path), "%s.%d", prefix, other); access(path, F_OK) < 0;)
            usleep(10000);
}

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
    meet(argv[1], rank);
    MPI_Finalize();
    return failed;
}
