/* Overwrites the memory that the kernel shows as /proc/PID/cmdline. */
#include "node/process/title.h"

#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>

static char *room;
static size_t room_size;
static struct sr_title shown;

int sr_title_make_room(const char *program, char **argv, struct sr_error *err)
{
    char blanks[SR_TITLE_ROOM] = {0};
    if (argv[2]) {
        room = argv[0];
        room_size = strchr(argv[2], '\0') - room;
        return 0;
    }
    memset(blanks, ' ', sizeof(blanks) - 1);
    execl(program, argv[0], argv[1], blanks, NULL);
    return sr_fail(err, "cannot run \"%s\": %m", program);
}

void sr_title_get(struct sr_title *title)
{
    *title = shown;
}

void sr_title_put(const struct sr_title *title)
{
    shown = *title;
    prctl(PR_SET_NAME, shown.words);
    if (!room)
        return;
    memset(room, 0, room_size);
    memcpy(room, shown.words, MIN(room_size - 1, sizeof(shown.words)));
}

void sr_title_set(const char *name, const struct sr_strv *words)
{
    struct sr_title title = {{0}};
    size_t used = snprintf(title.words, sizeof(title.words), "%s", name) + 1;
    sr_strv_foreach (word, words)
        if (used < sizeof(title.words))
            used += snprintf(title.words + used, sizeof(title.words) - used, "%s", word) + 1;
    sr_title_put(&title);
}
