/* Overwrites the memory that the kernel shows as /proc/PID/cmdline. */
#include "node/process/title.h"

#include <string.h>
#include <sys/prctl.h>

enum { ROOM_BYTES = 200 };

static char *room;
static size_t room_size;

int sr_title_make_room(const char *program, char **argv, struct sr_error *err)
{
    char blanks[ROOM_BYTES] = {0};
    if (argv[2]) {
        room = argv[0];
        room_size = strchr(argv[2], '\0') - room;
        return 0;
    }
    memset(blanks, ' ', sizeof(blanks) - 1);
    execl(program, argv[0], argv[1], blanks, NULL);
    return sr_fail(err, "cannot run \"%s\": %m", program);
}

void sr_title_set(const char *name, const struct sr_strv *words)
{
    prctl(PR_SET_NAME, name);
    if (!room)
        return;
    memset(room, 0, room_size);
    size_t used = snprintf(room, room_size, "%s", name) + 1;
    sr_strv_foreach (word, words)
        if (used < room_size)
            used += snprintf(room + used, room_size - used, "%s", word) + 1;
}
