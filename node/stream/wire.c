/* Writes and reads messages as cpio entries with libarchive, and refuses any that is malformed
 * or too large. */
#include "node/stream/wire.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>

#include "lib/util/text.h"
#include "node/process/progress.h"
#include "node/stream/libarchive.h"

enum { BUFFER = 1 << 18, MAX_VERB = 16, MAX_DIGITS = 21 };
enum { MAX_NAME = MAX_VERB + SR_MAX_NUMBERS * MAX_DIGITS };

/* A header of cpio's "newc" format, all in hexadecimal digits. */
#define MAGIC "070701"
enum { HEADER = 110, FIELD = 8, LINKS_AT = 38, SIZE_AT = 54, NAME_SIZE_AT = 94, ALIGNMENT = 4 };

struct screen {
    char header[HEADER + 1];
    size_t filled, until_header;
    bool is_shut;
};

struct sr_wire {
    int in, out;
    sr_wire_wait *wait;
    void *context;
    struct archive *reader, *writer;
    struct archive_entry *entry;
    bool is_reading;
    struct screen screen;
    struct sr_error problem;
    struct sr_message message;
    size_t unsent;
    char verb[MAX_VERB];
    char body[SR_MAX_BODY + 1], input[BUFFER], output[BUFFER];
};

const char *sr_wire_problem(const struct sr_wire *wire)
{
    return *wire->problem.text ? wire->problem.text : NULL;
}

int sr_wire_break(struct sr_wire *wire, const char *problem)
{
    if (!sr_wire_problem(wire))
        sr_error_set(&wire->problem, "%s", problem && *problem ? problem : "the stream is damaged");
    return -1;
}

int sr_wire_flush(struct sr_wire *wire)
{
    for (size_t done = 0; done < wire->unsent && !sr_wire_problem(wire);) {
        ssize_t sent = write(wire->out, wire->output + done, wire->unsent - done);
        if (sent < 0 && (errno != EAGAIN || wire->wait(wire->context, wire->out, POLLOUT) < 0))
            sr_wire_break(wire, strerror(errno));
        done += MAX(sent, 0);
        sr_progress();
    }
    wire->unsent = 0;
    return sr_wire_problem(wire) ? -1 : 0;
}

static la_ssize_t write_some(struct archive *archive, void *context, const void *data, size_t size)
{
    struct sr_wire *wire = context;
    (void)archive;
    if (wire->unsent == BUFFER && sr_wire_flush(wire) < 0)
        return -1;
    size = MIN(size, BUFFER - wire->unsent);
    memcpy(wire->output + wire->unsent, data, size);
    wire->unsent += size;
    return (la_ssize_t)size;
}

static size_t field_at(const char *header, size_t offset)
{
    char digits[FIELD + 1] = "";
    return strtoul(memcpy(digits, header + offset, FIELD), NULL, 16);
}

static bool admit_header_byte(struct screen *screen, char byte)
{
    size_t at = screen->filled++;
    screen->header[at] = byte;
    if (at < strlen(MAGIC) ? byte != MAGIC[at] : !isxdigit((unsigned char)byte))
        return false;
    if (screen->filled < HEADER)
        return true;
    size_t name = field_at(screen->header, NAME_SIZE_AT), body = field_at(screen->header, SIZE_AT);
    screen->filled = 0;
    screen->until_header = roundup(HEADER + name, ALIGNMENT) - HEADER + roundup(body, ALIGNMENT);
    return name <= MAX_NAME + 1 && body <= SR_MAX_BODY && field_at(screen->header, LINKS_AT) <= 1;
}

/* libarchive makes room for any name or link that a header announces, up to 4 GiB, and the other
 * end may be any program of the user's. Returns how many of the bytes it may see. */
static size_t admit(struct screen *screen, const char *bytes, size_t count)
{
    size_t at = 0;
    while (at < count && !screen->is_shut) {
        size_t passed = MIN(screen->until_header, count - at);
        screen->until_header -= passed;
        at += passed;
        if (at < count && admit_header_byte(screen, bytes[at]))
            at++;
        else
            screen->is_shut = at < count;
    }
    return at;
}

static la_ssize_t read_some(struct archive *archive, void *context, const void **data)
{
    struct sr_wire *wire = context;
    ssize_t got;
    (void)archive;
    *data = wire->input;
    if (wire->screen.is_shut)
        return -1;
    while ((got = read(wire->in, wire->input, BUFFER)) < 0)
        if (errno != EAGAIN || wire->wait(wire->context, wire->in, POLLIN) < 0)
            return sr_wire_break(wire, strerror(errno));
    sr_progress();
    if (got == 0)
        return sr_wire_break(wire, "the connection was closed");
    return (la_ssize_t)admit(&wire->screen, wire->input, got) ?: -1;
}

struct sr_wire *sr_wire_open(int in, int out, sr_wire_wait *wait, void *context)
{
    SR_WIRE struct sr_wire *wire = calloc(1, sizeof(*wire));
    if (!wire)
        return NULL;
    wire->in = in;
    wire->out = out;
    wire->wait = wait;
    wire->context = context;
    if (sr_archive_load(&wire->problem) < 0)
        return SR_TAKE(wire);
    /* Without blocks, a message can be read as soon as it is flushed. */
    if (!(wire->reader = sr_archive.read_new()) || !(wire->writer = sr_archive.write_new()) ||
        !(wire->entry = sr_archive.entry_new()) ||
        sr_archive.read_support_format_cpio(wire->reader) ||
        sr_archive.write_set_format_cpio_newc(wire->writer) ||
        sr_archive.write_set_bytes_per_block(wire->writer, 0) ||
        sr_archive.write_open(wire->writer, wire, NULL, write_some, NULL) ||
        fcntl(in, F_SETFL, O_NONBLOCK) < 0 || fcntl(out, F_SETFL, O_NONBLOCK) < 0)
        return NULL;
    sr_archive.entry_set_mode(wire->entry, AE_IFREG | 0600);
    sr_archive.entry_set_nlink(wire->entry, 1);
    return SR_TAKE(wire);
}

void sr_wire_close(struct sr_wire *wire)
{
    sr_wire_break(wire, "the stream is closed");
    if (wire->reader) {
        sr_archive.read_free(wire->reader);
        sr_archive.write_free(wire->writer);
        sr_archive.entry_free(wire->entry);
    }
    free(wire);
}

int sr_wire_send(struct sr_wire *wire, const struct sr_message *message)
{
    char name[MAX_NAME + 1];
    size_t count = SR_MAX_NUMBERS;
    if (sr_wire_problem(wire) || message->length > SR_MAX_BODY)
        return sr_wire_break(wire, "a message is too long");
    while (count > 0 && message->numbers[count - 1] == 0)
        count--;
    int used = snprintf(name, MAX_VERB, "%s", message->verb);
    for (size_t i = 0; i < count; i++)
        used += snprintf(name + used, sizeof(name) - used, " %" PRId64, message->numbers[i]);
    sr_archive.entry_copy_pathname(wire->entry, name);
    sr_archive.entry_set_size(wire->entry, (la_int64_t)message->length);
    if (sr_archive.write_header(wire->writer, wire->entry) ||
        (message->length &&
         sr_archive.write_data(wire->writer, message->body, message->length) < 0) ||
        sr_archive.write_finish_entry(wire->writer))
        return sr_wire_break(wire, sr_archive.error_string(wire->writer));
    return 0;
}

int sr_wire_send_texts(struct sr_wire *wire, struct sr_message message, const char *const *texts)
{
    for (const char *const *text = texts; *text; text++)
        message.length += strlen(*text) + 1;
    SR_FREE char *body = malloc(message.length + 1);
    if (!body)
        return sr_wire_break(wire, "out of memory");
    for (char *end = body; *texts; texts++)
        end = stpcpy(end, *texts) + 1;
    message.body = body;
    return sr_wire_send(wire, &message);
}

int sr_wire_say(struct sr_wire *wire, const char *verb, const char *text)
{
    return sr_wire_send(
        wire, &(struct sr_message){verb, .body = text, .length = text ? strlen(text) : 0});
}

int sr_wire_greet(struct sr_wire *wire, const char *request, const char *directory, uid_t user,
                  const struct stat *status)
{
    const struct sr_message hello = {
        "sregion", .numbers = {SR_STREAM_VERSION, user, (int64_t)status->st_ino, status->st_uid}};
    return sr_wire_send_texts(wire, hello, (const char *[]){request, directory, NULL});
}

static int parse_name(struct sr_wire *wire, const char *name)
{
    size_t length = name ? strcspn(name, " ") : 0;
    if (length == 0 || length >= MAX_VERB)
        return -1;
    snprintf(wire->verb, MAX_VERB, "%.*s", (int)length, name);
    char *rest = (char *)name + length;
    for (size_t i = 0; i < SR_MAX_NUMBERS && *rest; i++)
        wire->message.numbers[i] = strtoll(rest, &rest, 10);
    return *rest ? -1 : 0;
}

static int read_message(struct sr_wire *wire)
{
    struct archive_entry *entry;
    /* Opening reads, and so must wait until the other side has reason to write. */
    if (!wire->is_reading && sr_archive.read_open(wire->reader, wire, NULL, read_some, NULL))
        return -1;
    wire->is_reading = true;
    if (sr_archive.read_next_header(wire->reader, &entry) ||
        parse_name(wire, sr_archive.entry_pathname(entry)) < 0)
        return -1;
    la_int64_t size = sr_archive.entry_size(entry);
    if (size < 0 || size > SR_MAX_BODY ||
        (size > 0 && sr_archive.read_data(wire->reader, wire->body, size) != size))
        return -1;
    wire->body[size] = '\0';
    wire->message.length = size;
    return 0;
}

const struct sr_message *sr_wire_receive(struct sr_wire *wire)
{
    wire->message = (struct sr_message){wire->verb, .body = wire->body};
    if (sr_wire_flush(wire) < 0 || read_message(wire) < 0) {
        sr_wire_break(wire, "what came is not sregion's stream; does the login shell print?");
        wire->message = (struct sr_message){"", .body = ""};
    }
    return &wire->message;
}

bool sr_wire_expect(struct sr_wire *wire, const struct sr_message *message, const char *verb)
{
    if (sr_equal(message->verb, verb))
        return true;
    sr_wire_break(wire, NULL);
    return false;
}

const char *sr_message_text(const struct sr_message *message, size_t index)
{
    size_t at = 0;
    for (; index > 0 && at < message->length; index--)
        at += strlen(message->body + at) + 1;
    return at < message->length ? message->body + at : "";
}

struct sr_message sr_status_message(const char *verb, const struct stat *s)
{
    return (struct sr_message){
        verb, .numbers = {s->st_mode, s->st_uid, s->st_gid, s->st_size, (int64_t)s->st_ino,
                          s->st_atim.tv_sec, s->st_atim.tv_nsec, s->st_mtim.tv_sec,
                          s->st_mtim.tv_nsec, s->st_ctim.tv_sec, s->st_ctim.tv_nsec}};
}

struct stat sr_message_status(const struct sr_message *message)
{
    const int64_t *n = message->numbers;
    return (struct stat){
        .st_mode = n[0],
        .st_uid = n[1],
        .st_gid = n[2],
        .st_size = MAX(n[3], 0),
        .st_ino = n[4],
        .st_atim = {n[5], n[6]},
        .st_mtim = {n[7], n[8]},
        .st_ctim = {n[9], n[10]},
    };
}
