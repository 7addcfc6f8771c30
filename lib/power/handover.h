/* The protocol by which a resume or suspend hands its nodes to the leader (leader.h), and learns
 * the result. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/strv.h"

struct sr_handover_request {
    struct sr_strv names;
    struct sr_strv wide;
};

void sr_handover_request_clear(struct sr_handover_request *request);

/* A request is accepted only from a program of the same user and with the same fingerprint. */
struct sr_handover_socket {
    const char *name;
    const char *fingerprint;
};

/* The descriptor on which requests arrive, or -1 if another program has the name. */
int sr_handover_listen(const struct sr_handover_socket *endpoint);

/* Takes a waiting request, and returns the descriptor for its answer, or -1 if there is none. */
int sr_handover_accept(int listener, const struct sr_handover_socket *endpoint,
                       struct sr_handover_request *request);

/* `failure` is NULL for a success. */
void sr_handover_answer(int fd, const char *failure);

/* The descriptor on which the answer will come, or -1 if no program has taken the request. */
int sr_handover_offer(const struct sr_handover_socket *endpoint,
                      const struct sr_handover_request *request);

/* Executes sregion-wait, which exits with the answer, or runs `program hostlist` again if the
 * leader ends without one. Returns only if it cannot. */
void sr_handover_await(int fd, const char *program, const char *hostlist);
