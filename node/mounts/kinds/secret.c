/* Copies a share's credentials from a file or Key Vault to a file of root's, and blanks them in
 * whatever a helper prints. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/job/step.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "node/mounts/kinds/kind.h"
#include "node/process/bounded.h"

#define COPY "secret"
#define BLANKS " \t\r\n"

enum { MAX_SECRET_BYTES = 65536, SHORTEST_TO_BLANK = 4 };

static int check_private(int fd, const char *path, struct sr_error *err)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return sr_fail(err, "cannot read the credentials \"%s\": %m", path);
    if (!S_ISREG(status.st_mode))
        return sr_fail(err, "the credentials \"%s\" are not a file", path);
    /* The group's bits are also the mask of any ACL. */
    if (status.st_uid != 0 || status.st_mode & (S_IRWXG | S_IRWXO))
        return sr_fail(err,
                       "the credentials \"%s\" are open to other users; give the file to "
                       "root, with mode 600",
                       path);
    return 0;
}

static char *read_private(const char *path, struct sr_error *err)
{
    SR_CLOSE int fd = sr_open_trusted(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ELOOP) {
        sr_error_set(err, "the path \"%s\" has a link that a user could change", path);
        return NULL;
    }
    if (check_private(fd, path, err) < 0)
        return NULL;
    char *text = sr_file_read_fd(fd, MAX_SECRET_BYTES, NULL);
    if (!text)
        sr_error_set(err, "cannot read the credentials \"%s\": %m", path);
    return text;
}

/* Only sregion-node can talk to the cloud. */
static char *read_vault(const char *url, int64_t deadline, struct sr_error *err)
{
    static const char program[] = SR_NODE_PROGRAM;
    const char *argv[] = {program, "secret", url, NULL};
    const struct sr_command command = {argv, .timeout_ms = MAX(1, deadline - sr_now_ms())};
    SR_SECRET char *output = NULL;
    if (sr_command_run(&command, &output, err) == 0)
        return SR_TAKE(output);
    const char *cause = output ? sr_after_prefix(output, "sregion-node: ") : NULL;
    sr_error_set(err, "%s", cause ?: "Key Vault has not given the credentials in time");
    return NULL;
}

static const char *place_of(const struct sr_share *share)
{
    return sr_regional_value(&share->mount->credentials, share->region);
}

static int copy_secret(const void *context, struct sr_error *err)
{
    const struct sr_share_spec *spec = context;
    const char *place = place_of(spec->share);
    SR_SECRET char *secret =
        *place == '/' ? read_private(place, err) : read_vault(place, spec->deadline, err);
    if (!secret)
        return -1;
    for (size_t length = strlen(secret); length > 0 && strchr(BLANKS, secret[length - 1]);)
        secret[--length] = '\0';
    if (!*secret)
        return sr_fail(err, "the credentials \"%s\" are empty", place);
    SR_FREE char *path = sr_spec_write_file(spec, COPY, secret, err);
    return path ? 0 : -1;
}

int sr_secret_fetch(const struct sr_share_spec *spec, struct sr_error *err)
{
    int result = sr_run_bounded((struct sr_bounded){copy_secret, spec, spec->deadline}, NULL, err);
    if (result == SR_TIMED_OUT)
        return sr_fail(err, "cannot read the credentials \"%s\": no answer in %" PRId64 " s",
                       place_of(spec->share), spec->share->mount->timeout);
    return result;
}

char *sr_secret_load(const struct sr_share *share, struct sr_error *err)
{
    SR_FREE char *path = sr_format("%s/" COPY, share->private_dir);
    if (path)
        return sr_file_read(path, MAX_SECRET_BYTES, NULL, err);
    sr_error_set(err, "out of memory");
    return NULL;
}

static void blank(char *messages, const char *text, size_t length)
{
    if (length < SHORTEST_TO_BLANK)
        return;
    for (char *at = messages; (at = memmem(at, strlen(at), text, length)); at += length)
        memset(at, '*', length);
}

/* NAME=VALUE or "NAME": "VALUE". Other values, such as a host's name, help with a diagnosis. */
static void blank_if_secret(char *messages, char *setting)
{
    static const char *const telling[] = {"key", "secret", "pass", "token", "sig", "sas", "cred"};
    char *value = setting + strcspn(setting, "=:");
    if (!*value)
        return;
    *value++ = '\0';
    value += strspn(value, BLANKS "\"");
    size_t length = strlen(value);
    while (length > 0 && strchr(BLANKS "\",", value[length - 1]))
        length--;
    for (size_t i = 0; i < SR_COUNT(telling); i++)
        if (strcasestr(setting, telling[i]))
            blank(messages, value, length);
}

void sr_share_redact(const struct sr_share *share, char *messages)
{
    /* By lines first, and then by the parts of a URL's query or of JSON on one line. */
    static const char *const separators[] = {"\n", "\n?&,{}"};
    struct sr_error ignored;
    for (size_t i = 0; messages && i < SR_COUNT(separators); i++) {
        SR_FREE char *secret = sr_secret_load(share, &ignored);
        if (!secret)
            return;
        size_t length = strlen(secret);
        blank(messages, secret, length);
        for (char *rest = secret; rest;)
            blank_if_secret(messages, strsep(&rest, separators[i]));
        explicit_bzero(secret, length);
    }
}
