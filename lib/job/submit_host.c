/* Writes and reads the description of a job's submit host. */
#include "lib/job/submit_host.h"

#include <arpa/inet.h>
#include <stdint.h>

#include "lib/util/text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { MAX_NAME = 64, LINK_LOCAL_NET = 0xa9fe };

void sr_submit_host_clear(struct sr_submit_host *host)
{
    free(host->name);
    free(host->receiver);
    sr_strv_clear(&host->keys);
    *host = (struct sr_submit_host){0};
}

void sr_submit_host_add_address(struct sr_submit_host *host, struct in_addr address)
{
    uint32_t number = ntohl(address.s_addr);
    if (number >> 24 == 0 || number >> 24 == IN_LOOPBACKNET || number >> 16 == LINK_LOCAL_NET ||
        IN_MULTICAST(number) || IN_BADCLASS(number) || host->address_count == SR_MAX_HOST_ADDRESSES)
        return;
    for (size_t i = 0; i < host->address_count; i++)
        if (host->addresses[i].s_addr == address.s_addr)
            return;
    host->addresses[host->address_count++] = address;
}

static int compare_distances(const void *one, const void *other, void *known)
{
    in_addr_t base = ((const struct in_addr *)known)->s_addr;
    uint32_t a = ntohl(((const struct in_addr *)one)->s_addr ^ base);
    uint32_t b = ntohl(((const struct in_addr *)other)->s_addr ^ base);
    return (a > b) - (a < b);
}

void sr_submit_host_sort_addresses(struct sr_submit_host *host, struct in_addr known)
{
    qsort_r(host->addresses, host->address_count, sizeof(known), compare_distances, &known);
}

char *sr_submit_host_format(const struct sr_submit_host *host)
{
    SR_FREE char *text = sr_format("name=%s", host->name);
    if (!text || (host->receiver && sr_append(&text, " receiver=%s", host->receiver) < 0) ||
        (host->port && sr_append(&text, " port=%d", host->port) < 0))
        return NULL;
    for (size_t i = 0; i < host->address_count; i++)
        if (sr_append(&text, " address=%s", inet_ntoa(host->addresses[i])) < 0)
            return NULL;
    sr_strv_foreach (key, &host->keys)
        if (sr_append(&text, " key=%s", key) < 0)
            return NULL;
    return SR_TAKE(text);
}

static bool is_made_of(const char *text, const char *first, const char *others)
{
    return *text && strchr(first, *text) && !text[strspn(text, others)];
}

static bool is_key(const char *text)
{
    size_t type = strspn(text, ALPHANUMERIC "-");
    return type > 0 && text[type] == ':' && is_made_of(text + type + 1, "A", ALPHANUMERIC "+/=");
}

/* A word that is unknown is from a newer sbatch. */
static bool take_word(struct sr_submit_host *host, const char *word)
{
    const char *value;
    struct in_addr address;
    if ((value = sr_after_prefix(word, "name=")))
        return !host->name && is_made_of(value, ALPHANUMERIC, ALPHANUMERIC "._-") &&
               strlen(value) <= MAX_NAME && (host->name = strdup(value));
    /* sshd hands this to a shell. */
    if ((value = sr_after_prefix(word, "receiver=")))
        return !host->receiver && is_made_of(value, "/", ALPHANUMERIC "._+/-") &&
               (host->receiver = strdup(value));
    if ((value = sr_after_prefix(word, "port="))) {
        long port = is_made_of(value, "123456789", "0123456789") ? strtol(value, NULL, 10) : 0;
        host->port = port <= UINT16_MAX ? (int)port : 0;
        return host->port > 0;
    }
    if ((value = sr_after_prefix(word, "key=")))
        return is_key(value) && sr_strv_add(&host->keys, value) == 0;
    if ((value = sr_after_prefix(word, "address="))) {
        if (inet_pton(AF_INET, value, &address) != 1)
            return false;
        sr_submit_host_add_address(host, address);
    }
    return true;
}

int sr_submit_host_parse(const char *text, struct sr_submit_host *host, struct sr_error *err)
{
    SR_STRV struct sr_strv words = {0};
    if (!text || !*text)
        return sr_fail(err, "the job does not say which host it was submitted from");
    if (sr_strv_split(&words, text, ' ') < 0)
        return sr_fail_memory(err);
    bool is_sound = true;
    sr_strv_foreach (word, &words)
        is_sound = is_sound && take_word(host, word);
    if (!is_sound || !host->name)
        return sr_fail(err, "the job's " SR_SUBMIT_HOST_VARIABLE " is malformed");
    const char *lack = !host->receiver        ? "sregion-receive"
                       : !host->port          ? "sshd that listens"
                       : !host->address_count ? "sshd on an IPv4 address that a node can reach"
                       : !host->keys.count    ? "public host key that the user can read"
                                              : NULL;
    return lack ? sr_fail(err, "%s has no %s", host->name, lack) : 0;
}
