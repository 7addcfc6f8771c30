/* Sends DNS queries with c-ares, a limited number at a time, and waits for them as a task. */
#include "lib/dns/resolver.h"

#include <ares.h>
#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <sys/epoll.h>

#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    MAX_PENDING = 50, /* Azure drops a VM's queries beyond 200 */
    TIMEOUT_MS = 1000,
    TRIES = 2,
    POLL_INTERVAL_MS = 2,
};

struct sr_resolver {
    ares_channel channel;
    int epoll_fd;
    const char *zone;
    int pending;
    bool is_full;
};

struct lookup {
    struct in_addr expected;
    struct in_addr found;
    enum sr_dns_answer answer;
    bool is_done;
};

static void watch_socket(void *context, ares_socket_t fd, int readable, int writable)
{
    const struct sr_resolver *resolver = context;
    struct epoll_event event = {.events = (readable ? EPOLLIN : 0) | (writable ? EPOLLOUT : 0),
                                .data.fd = fd};
    epoll_ctl(resolver->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    if (event.events)
        epoll_ctl(resolver->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static int open_channel(struct sr_resolver *resolver, const char *server)
{
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = TIMEOUT_MS,
                                   .tries = TRIES,
                                   .lookups = "b",
                                   .sock_state_cb = watch_socket,
                                   .sock_state_cb_data = resolver};
    int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
                ARES_OPT_SOCK_STATE_CB;
#ifdef ARES_OPT_QUERY_CACHE
    /* Since 1.31 c-ares keeps answers unless given a lifetime of 0, and we ask to see a change. */
    given |= ARES_OPT_QUERY_CACHE;
#endif
    int status = ares_init_options(&resolver->channel, &options, given);
    if (status == ARES_SUCCESS && server)
        status = ares_set_servers_ports_csv(resolver->channel, server);
    return status;
}

struct sr_resolver *sr_resolver_new(const struct sr_config *config, struct sr_error *err)
{
    SR_RESOLVER struct sr_resolver *resolver = calloc(1, sizeof(*resolver));
    if (!resolver || (resolver->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0) {
        sr_error_set(err, "cannot set up DNS lookups: %m");
        return NULL;
    }
    resolver->zone = config->cluster.dns_zone;
    int status = open_channel(resolver, config->azure.dns_server);
    if (status != ARES_SUCCESS) {
        sr_error_set(err, "cannot set up DNS lookups: %s; check dns_server", ares_strerror(status));
        return NULL;
    }
    return SR_TAKE(resolver);
}

void sr_resolver_free(struct sr_resolver *resolver)
{
    if (resolver->channel)
        ares_destroy(resolver->channel);
    sr_closep(&resolver->epoll_fd);
    free(resolver);
}

static void take_answer(void *context, int status, int timeouts, struct ares_addrinfo *result)
{
    struct lookup *lookup = context;
    (void)timeouts;
    if (status == ARES_ENOTFOUND || status == ARES_ENODATA)
        lookup->answer = SR_DNS_MISSING;
    for (struct ares_addrinfo_node *node = result ? result->nodes : NULL;
         node && lookup->answer != SR_DNS_WRONG; node = node->ai_next) {
        const struct sockaddr_in *found = (const struct sockaddr_in *)node->ai_addr;
        lookup->found = found->sin_addr;
        lookup->answer =
            found->sin_addr.s_addr == lookup->expected.s_addr ? SR_DNS_RIGHT : SR_DNS_WRONG;
    }
    if (result)
        ares_freeaddrinfo(result);
    lookup->is_done = true;
}

static void process_sockets(const struct sr_resolver *resolver)
{
    struct epoll_event event;
    if (epoll_wait(resolver->epoll_fd, &event, 1, 0) != 1)
        event.events = 0;
    ares_process_fd(resolver->channel, event.events & ~EPOLLOUT ? event.data.fd : ARES_SOCKET_BAD,
                    event.events & EPOLLOUT ? event.data.fd : ARES_SOCKET_BAD);
}

static void await_answer(const struct sr_resolver *resolver, const struct lookup *lookup)
{
    while (!lookup->is_done) {
        sr_task_pause(POLL_INTERVAL_MS);
        process_sockets(resolver);
    }
}

static void look_up(struct sr_resolver *resolver, const char *name, struct lookup *lookup)
{
    const struct ares_addrinfo_hints hints = {.ai_family = AF_INET, .ai_flags = ARES_AI_NOSORT};
    if (!sr_task_wait_while(&resolver->is_full, SR_FOREVER))
        return;
    resolver->is_full = ++resolver->pending >= MAX_PENDING;
    ares_getaddrinfo(resolver->channel, name, NULL, &hints, take_answer, lookup);
    await_answer(resolver, lookup);
    resolver->pending--;
    resolver->is_full = false;
}

enum sr_dns_answer sr_resolver_check(struct sr_resolver *resolver, const char *node,
                                     const char *address)
{
    struct lookup lookup = {.answer = SR_DNS_SILENT};
    SR_FREE char *name = sr_format("%s.%s.", node, resolver->zone);
    if (name && inet_pton(AF_INET, address, &lookup.expected) == 1)
        look_up(resolver, name, &lookup);
    return lookup.answer;
}

bool sr_resolver_find(struct sr_resolver *resolver, const char *name, struct in_addr *address)
{
    struct lookup lookup = {.answer = SR_DNS_SILENT};
    look_up(resolver, name, &lookup);
    *address = lookup.found;
    return lookup.found.s_addr != INADDR_ANY;
}

static void take_authority(void *context, int status, int timeouts, unsigned char *reply,
                           int length)
{
    struct lookup *lookup = context;
    (void)timeouts, (void)reply, (void)length;
    if (status == ARES_SUCCESS)
        lookup->answer = SR_DNS_RIGHT;
    else if (status == ARES_ENOTFOUND || status == ARES_ENODATA)
        lookup->answer = SR_DNS_MISSING;
    lookup->is_done = true;
}

enum sr_dns_answer sr_resolver_find_zone(struct sr_resolver *resolver)
{
    struct lookup lookup = {.answer = SR_DNS_SILENT};
    /* Deprecated in newer c-ares for a call that Debian 12's lacks. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    ares_query(resolver->channel, resolver->zone, ns_c_in, ns_t_soa, take_authority, &lookup);
#pragma GCC diagnostic pop
    await_answer(resolver, &lookup);
    return lookup.answer;
}
