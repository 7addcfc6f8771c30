/* The host that a job was submitted from, as sbatch describes it to the job's nodes for
 * "stream_host = auto". The user can forge the description, so it is checked to the letter, and
 * only a process of that user's acts on it. */
#pragma once

#include <netinet/in.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* Words like "port=22", with spaces between. The prefix gets it past --export=NONE. */
#define SR_SUBMIT_HOST_VARIABLE "SLURM_SREGION_SUBMIT_HOST"
#define SR_RECEIVER_PROGRAM SR_PKGLIBEXECDIR "/sregion-receive"

enum { SR_MAX_HOST_ADDRESSES = 16 };

/* What the host lacks is empty, so that a node can say why it does not stream. */
struct sr_submit_host {
    char *name;
    char *receiver;
    int port;
    struct in_addr addresses[SR_MAX_HOST_ADDRESSES];
    size_t address_count;
    struct sr_strv keys; /* "TYPE:BASE64" */
};

void sr_submit_host_clear(struct sr_submit_host *host);
#define SR_SUBMIT_HOST SR_CLEANUP(sr_submit_host_clear)

/* Passes over an address that leads nowhere from another host, or that is there already. */
void sr_submit_host_add_address(struct sr_submit_host *host, struct in_addr address);

/* Puts first those that share the longest prefix with an address that is known to work. */
void sr_submit_host_sort_addresses(struct sr_submit_host *host, struct in_addr known);

char *sr_submit_host_format(const struct sr_submit_host *host);

/* Fails unless the host has all that a stream needs. The text may be NULL. */
int sr_submit_host_parse(const char *text, struct sr_submit_host *host, struct sr_error *err);
