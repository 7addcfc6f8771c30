/* How one program gives its nodes to another that is running, and learns what became of them. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/strv.h"

struct sr_handover_request {
    struct sr_strv names;
    struct sr_strv wide;
};

void sr_handover_request_clear(struct sr_handover_request *request);

/* Programs meet under one name. Orders pass only between those of one user and one fingerprint. */
struct sr_handover_socket {
    const char *name;
    const char *fingerprint;
};

/* The descriptor on which orders arrive, or -1 if another program has the name. */
int sr_handover_listen(const struct sr_handover_socket *endpoint);

/* Takes an request that is waiting, and gives the descriptor for its answer. -1 if there is none.
 */
int sr_handover_accept(int listener, const struct sr_handover_socket *endpoint,
                       struct sr_handover_request *request);

/* `failure` is NULL for a success. */
void sr_handover_answer(int fd, const char *failure);

/* The descriptor on which the answer will come, or -1 if no program has taken the request. */
int sr_handover_offer(const struct sr_handover_socket *endpoint,
                      const struct sr_handover_request *request);

/* Waits for the answer in next to no memory, and exits with it. If the other program ends without
 * one, this becomes `program hostlist` again. Returns only if it cannot wait. */
void sr_handover_await(int fd, const char *program, const char *hostlist);
