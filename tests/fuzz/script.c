#include "tests/fuzz/script.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "lib/util/file.h"
#include "tests/fuzz/target.h"

enum { MAX_VERB = 15 };

void tabs_to_nuls(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\t')
            text[i] = '\0';
}

int memory_file(const char *data, size_t length)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    CHECK(fd >= 0 && sr_write_all(fd, data, length) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

/* Files never make a wire wait. */
struct sr_wire *wire_from(int fd)
{
    static int nothing = -1;
    if (nothing < 0)
        nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct sr_wire *wire = sr_wire_open(fd, nothing, NULL, NULL);
    CHECK(wire);
    return wire;
}

static void send_line(struct sr_wire *wire, char *body)
{
    char *numbers = strsep(&body, "\t");
    struct sr_message message = {strsep(&numbers, " "), .body = body};
    for (size_t i = 0; numbers && i < SR_MAX_NUMBERS; i++)
        message.numbers[i] = strtoll(numbers, &numbers, 0);
    message.length = body ? strlen(body) : 0;
    tabs_to_nuls(body, message.length);
    if (*message.verb && strlen(message.verb) <= MAX_VERB)
        sr_wire_send(wire, &message);
}

int script_encode(char *script)
{
    int fd = memory_file("", 0);
    SR_WIRE struct sr_wire *wire = sr_wire_open(fd, fd, NULL, NULL);
    CHECK(wire);
    for (char *line; (line = strsep(&script, "\n"));)
        send_line(wire, line);
    sr_wire_flush(wire);
    CHECK(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}
