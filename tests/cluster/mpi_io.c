/* An MPI program for the tests: the ranks write one file through MPI-IO, first each by itself and
 * then together. Line N of the file is the number N, and neighbouring lines are from different
 * ranks. Each rank then reads the whole file, and says in a file of its own what it found. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE = 7, LINES_EACH = 500 };

static void write_alone(MPI_File file, int rank, int ranks)
{
    char line[32];
    for (int number = rank; number < ranks * LINES_EACH; number += ranks) {
        snprintf(line, sizeof(line), "%06d\n", number);
        MPI_File_write_at(file, (MPI_Offset)number * LINE, line, LINE, MPI_CHAR, MPI_STATUS_IGNORE);
    }
}

static void write_together(MPI_File file, int rank, int ranks)
{
    char lines[LINES_EACH * LINE + 32];
    int first = ranks * LINES_EACH + rank;
    MPI_Datatype mine;
    for (int i = 0; i < LINES_EACH; i++)
        snprintf(lines + (size_t)i * LINE, 32, "%06d\n", first + i * ranks);
    MPI_Type_vector(LINES_EACH, LINE, ranks * LINE, MPI_CHAR, &mine);
    MPI_Type_commit(&mine);
    MPI_File_set_view(file, (MPI_Offset)first * LINE, MPI_CHAR, mine, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, lines, LINES_EACH * LINE, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL);
    MPI_Type_free(&mine);
}

/* The standard's way to see what other ranks wrote is to sync, meet, and sync again. */
static int count_right_lines(MPI_File file, int ranks)
{
    int right = 0;
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    for (int number = 0; number < 2 * ranks * LINES_EACH; number++) {
        char line[LINE + 1] = "-1";
        MPI_File_read_at(file, (MPI_Offset)number * LINE, line, LINE, MPI_CHAR, MPI_STATUS_IGNORE);
        right += strtol(line, NULL, 10) == number && line[LINE - 1] == '\n';
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return right;
}

/* The ranks meet outside MPI before they end it; allreduce.c says why. */
static void meet(int rank, int ranks)
{
    char path[32];
    snprintf(path, sizeof(path), "met.%d", rank);
    mkdir(path, 0700);
    for (int other = 0; other < ranks; other++)
        for (snprintf(path, sizeof(path), "met.%d", other); access(path, F_OK) < 0;)
            usleep(10000);
}

int main(int argc, char **argv)
{
    char path[32];
    int rank, ranks;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    write_alone(file, rank, ranks);
    write_together(file, rank, ranks);
    int right = count_right_lines(file, ranks);
    MPI_File_close(&file);
    snprintf(path, sizeof(path), "read%d", rank);
    FILE *report = fopen(path, "w");
    int failed = !report || fprintf(report, "%d\n", right) < 0 || fclose(report) != 0;
    meet(rank, ranks);
    MPI_Finalize();
    return failed;
}
