/* A slot is the name of an abstract socket: it needs no file, and ends with its process. */
#include "node/process/slots.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/util/cleanup.h"

int sr_slot_take(const char *name, int count)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (int i = 0; fd >= 0 && i < count; i++) {
        int length =
            snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%.80s/%d", name, i);
        if (bind(fd, (struct sockaddr *)&address,
                 offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0)
            return fd;
    }
    sr_closep(&fd);
    return -1;
}
