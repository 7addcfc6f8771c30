/* Reads the user's default keys and authorized_keys, all at once, since home is far away. */
#include "node/route/user_key.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <resolv.h>
#include <strings.h>
#include <sys/stat.h>

#include "lib/util/cleanup.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

#define BLANKS " \t\r"
#define OPENSSH_BEGIN "-----BEGIN OPENSSH PRIVATE KEY-----"
#define OPENSSH_MAGIC "openssh-key-v1"

enum { MAX_FILE_BYTES = 4 << 20, MAX_PUBLIC_BYTES = 8192 };

struct file {
    const char *home;
    const char *name;
    char *text;
    struct stat status;
};

static void *read_file(void *context)
{
    struct file *file = context;
    SR_FREE char *path = sr_format("%s/.ssh/%s", file->home, file->name);
    SR_CLOSE int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd >= 0 && fstat(fd, &file->status) == 0 && S_ISREG(file->status.st_mode))
        file->text = sr_file_read_fd(fd, MAX_FILE_BYTES, NULL);
    return NULL;
}

struct bytes {
    const unsigned char *data;
    size_t length;
};

/* A string of the ssh protocol; empty if there is none. */
static struct bytes take_string(struct bytes *rest)
{
    uint32_t length;
    if (rest->length < sizeof(length))
        return (struct bytes){rest->data, 0};
    memcpy(&length, rest->data, sizeof(length));
    length = ntohl(length) <= rest->length - sizeof(length) ? ntohl(length) : 0;
    struct bytes string = {rest->data + sizeof(length), length};
    *rest = (struct bytes){string.data + length, rest->length - sizeof(length) - length};
    return string;
}

/* OpenSSH's PROTOCOL.key: the cipher, two strings and a count, and then the public key. */
static char *public_half_in(const char *body)
{
    char encoded[MAX_PUBLIC_BYTES];
    SR_FREE char *digits = strndup(body, strcspn(body, "-"));
    SR_FREE unsigned char *data = malloc(strlen(body) + 1);
    int length = digits && data ? b64_pton(digits, data, strlen(body)) : -1;
    if (length < (int)sizeof(OPENSSH_MAGIC) ||
        memcmp(data, OPENSSH_MAGIC, sizeof(OPENSSH_MAGIC)) != 0)
        return NULL;
    struct bytes rest = {data + sizeof(OPENSSH_MAGIC), length - sizeof(OPENSSH_MAGIC)};
    struct bytes cipher = take_string(&rest);
    take_string(&rest);
    take_string(&rest);
    if (cipher.length != strlen("none") || memcmp(cipher.data, "none", cipher.length) != 0 ||
        rest.length < sizeof(uint32_t))
        return NULL;
    rest = (struct bytes){rest.data + sizeof(uint32_t), rest.length - sizeof(uint32_t)};
    struct bytes key = take_string(&rest);
    return b64_ntop(key.data, key.length, encoded, sizeof(encoded)) > 0 ? strdup(encoded) : NULL;
}

/* The older PEM format has it in a file of its own. */
static char *public_half_beside(const struct file *key)
{
    char *rest;
    SR_FREE char *name = sr_format("%s.pub", key->name);
    struct file file = {key->home, .name = name};
    if (name)
        read_file(&file);
    SR_FREE char *text = file.text;
    const char *word =
        text && strtok_r(text, BLANKS, &rest) ? strtok_r(NULL, BLANKS "\n", &rest) : NULL;
    return word ? strdup(word) : NULL;
}

/* In base64, or NULL if ssh could not use the key without asking. */
static char *public_half(const struct file *key)
{
    const char *body = sr_after_prefix(key->text, OPENSSH_BEGIN);
    if (body)
        return public_half_in(body);
    return sr_after_prefix(key->text, "-----BEGIN ") && !strstr(key->text, "ENCRYPTED")
               ? public_half_beside(key)
               : NULL;
}

/* The length up to the first of the `ends` that is not in quotes. */
static size_t unquoted_span(const char *text, const char *ends)
{
    size_t length = 0;
    for (bool is_quoted = false; text[length] && (is_quoted || !strchr(ends, text[length]));
         length++) {
        if (text[length] == '\\' && text[length + 1] == '"')
            length++;
        else if (text[length] == '"')
            is_quoted = !is_quoted;
    }
    return length;
}

static bool is_harmless(const char *option, size_t length)
{
    static const char *const harmless[] = {
        "restrict",       "pty",         "user-rc", "agent-forwarding", "port-forwarding",
        "X11-forwarding", "environment", "tunnel",  "permitopen",       "permitlisten"};
    size_t negation = strncasecmp(option, "no-", strlen("no-")) == 0 ? strlen("no-") : 0;
    for (size_t i = 0; i < SR_COUNT(harmless); i++)
        if (strlen(harmless[i]) == length - negation &&
            strncasecmp(option + negation, harmless[i], length - negation) == 0)
            return true;
    return false;
}

static const char *next_word(const char *text)
{
    text += unquoted_span(text, BLANKS);
    return text + strspn(text, BLANKS);
}

static bool is_word(const char *text, const char *word)
{
    return strcspn(text, BLANKS) == strlen(word) && sr_after_prefix(text, word);
}

/* As for sshd, the first line with the key decides. */
static int check_authorized(const char *authorized, const char *name, const char *public,
                            struct sr_error *err)
{
    SR_FREE char *lines = strdup(authorized ?: "");
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, BLANKS);
        if (*line == '#')
            continue;
        if (is_word(next_word(line), public))
            return 0;
        if (!is_word(next_word(next_word(line)), public))
            continue;
        for (const char *option = line;; option++) {
            size_t length = strcspn(option, "=," BLANKS);
            if (!is_harmless(option, length))
                return sr_fail(err, "~/.ssh/authorized_keys limits %s with the option \"%.*s\"",
                               name, (int)length, option);
            option += unquoted_span(option, "," BLANKS);
            if (*option != ',')
                return 0;
        }
    }
    return sr_fail(err, "~/.ssh/authorized_keys lacks %s.pub", name);
}

static int check_key(const struct file *key, const char *authorized, struct sr_error *err)
{
    if (key->status.st_mode & (S_IRWXG | S_IRWXO))
        return sr_fail(err, "~/.ssh/%s is open to other users", key->name);
    SR_FREE char *public = public_half(key);
    if (!public)
        return sr_fail(err, "~/.ssh/%s has a passphrase, or its public half is missing", key->name);
    return check_authorized(authorized, key->name, public, err);
}

char *sr_user_key_find(const char *home, struct sr_error *err)
{
    static const char *const names[] = {"authorized_keys", SR_USUAL_KEYS};
    struct file files[SR_COUNT(names)];
    pthread_t threads[SR_COUNT(names)];
    bool has_thread[SR_COUNT(names)];
    for (size_t i = 0; i < SR_COUNT(names); i++) {
        files[i] = (struct file){home, .name = names[i]};
        has_thread[i] = pthread_create(&threads[i], NULL, read_file, &files[i]) == 0;
    }
    for (size_t i = 0; i < SR_COUNT(names); i++) {
        if (has_thread[i])
            pthread_join(threads[i], NULL);
        else
            read_file(&files[i]);
    }
    char *found = NULL;
    sr_error_set(err, "~/.ssh has no id_ed25519, id_ecdsa or id_rsa");
    for (size_t i = 1; i < SR_COUNT(names) && !found; i++)
        if (files[i].text && check_key(&files[i], files[0].text, err) == 0)
            found = SR_TAKE(files[i].text);
    for (size_t i = 0; i < SR_COUNT(names); i++)
        free(files[i].text);
    return found;
}
