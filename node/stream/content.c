/* Splits a file, or a stdio stream, into "data" messages that carry their offsets, and puts it
 * together again. */
#include "node/stream/content.h"

#include <fcntl.h>
#include <sys/param.h>

#include "lib/util/file.h"
#include "lib/util/text.h"

enum { UNWRITTEN_LIMIT = 32 << 20 };

static int send_extent(struct sr_wire *wire, int fd, off_t start, off_t end)
{
    static char block[SR_MAX_BODY];
    while (start < end && !sr_wire_problem(wire)) {
        ssize_t got = pread(fd, block, MIN(end - start, SR_MAX_BODY), start);
        if (got <= 0)
            return (int)got;
        sr_wire_send(wire, &(struct sr_message){"data", {start}, block, got});
        start += got;
    }
    return 0;
}

int sr_content_send(struct sr_wire *wire, int fd, int64_t size)
{
    for (off_t hole = 0; hole < size;) {
        off_t data = lseek(fd, hole, SEEK_DATA);
        if (data < 0)
            return errno == ENXIO ? 0 : -1;
        hole = lseek(fd, data, SEEK_HOLE);
        if (hole < 0 || send_extent(wire, fd, data, MIN(hole, size)) < 0)
            return -1;
    }
    return 0;
}

/* Keeps the unwritten pages few, so that a long last fsync is not taken for a stall. */
static int write_block(int fd, const struct sr_message *data, int64_t *unwritten)
{
    if (lseek(fd, data->numbers[0], SEEK_SET) < 0 || sr_write_all(fd, data->body, data->length) < 0)
        return -1;
    *unwritten += (int64_t)data->length;
    if (*unwritten < UNWRITTEN_LIMIT)
        return 0;
    *unwritten = 0;
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
}

const struct sr_message *sr_content_receive(struct sr_wire *wire, int fd, int64_t size,
                                            int *failure)
{
    const struct sr_message *message;
    int64_t end = 0, unwritten = 0;
    while (sr_equal((message = sr_wire_receive(wire))->verb, "data")) {
        int64_t offset = message->numbers[0];
        if (offset < end || offset > size - (int64_t)message->length) {
            sr_wire_break(wire, "the stream has bytes outside their file");
            continue;
        }
        end = offset + (int64_t)message->length;
        if (fd >= 0 && !*failure && write_block(fd, message, &unwritten) < 0)
            *failure = errno;
    }
    if (fd >= 0 && !*failure && end < size && ftruncate(fd, size) < 0)
        *failure = errno;
    return message;
}

static ssize_t write_bytes(void *wire, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length; done += SR_MAX_BODY) {
        const struct sr_message data = {"data", {0}, bytes + done, MIN(length - done, SR_MAX_BODY)};
        if (sr_wire_send(wire, &data) < 0)
            return 0;
    }
    return (ssize_t)length;
}

static int end_bytes(void *wire)
{
    return sr_wire_say(wire, "whole", NULL);
}

FILE *sr_content_writer(struct sr_wire *wire)
{
    return fopencookie(wire, "w",
                       (cookie_io_functions_t){.write = write_bytes, .close = end_bytes});
}

struct reader {
    struct sr_wire *wire;
    const char *rest;
    size_t left;
    bool has_ended;
};

static ssize_t read_bytes(void *context, char *bytes, size_t length)
{
    struct reader *reader = context;
    while (reader->left == 0) {
        if (reader->has_ended)
            return 0;
        const struct sr_message *message = sr_wire_receive(reader->wire);
        reader->has_ended = sr_equal(message->verb, "whole");
        if (!reader->has_ended && !sr_wire_expect(reader->wire, message, "data")) {
            errno = ECONNRESET;
            return -1;
        }
        reader->rest = message->body;
        reader->left = message->length;
    }
    length = MIN(length, reader->left);
    memcpy(bytes, reader->rest, length);
    reader->rest += length;
    reader->left -= length;
    return (ssize_t)length;
}

static int free_reader(void *reader)
{
    free(reader);
    return 0;
}

FILE *sr_content_reader(struct sr_wire *wire)
{
    struct reader *reader = calloc(1, sizeof(*reader));
    if (!reader)
        return NULL;
    reader->wire = wire;
    FILE *file =
        fopencookie(reader, "r", (cookie_io_functions_t){.read = read_bytes, .close = free_reader});
    if (!file)
        free(reader);
    return file;
}
