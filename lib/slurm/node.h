/* Nodes, as slurmctld sees them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <time.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

enum sr_phase {
    SR_PHASE_UNKNOWN, /* slurmctld has no such node */
    SR_PHASE_OFF,
    SR_PHASE_STARTING,
    SR_PHASE_UP, /* its slurmd has registered, whatever has happened since */
    SR_PHASE_STOPPING,
};

struct sr_slurm_node {
    enum sr_phase phase;
    bool is_cloud;
    bool is_draining; /* or drained */
    bool is_down;
    bool is_invalid; /* its slurmd reported less than slurm.conf says */
    bool is_silent;
    bool has_job;
    bool is_completing;
    bool is_asked_up; /* and Slurm has yet to act on that */
    char reason[512];
    time_t slurmd_started;         /* the last one to register, or 0 */
    char address[INET_ADDRSTRLEN]; /* empty unless NodeAddr is an IPv4 address */
    unsigned cpu_count;
    uint64_t memory_mib;
};

int sr_slurm_node_load(const char *name, struct sr_slurm_node *node, struct sr_error *err);

/* Fills in one node for each name, with one request for a long list. */
int sr_slurm_nodes_load(const struct sr_strv *names, struct sr_slurm_node *nodes,
                        struct sr_error *err);

int sr_slurm_nodes_count(enum sr_phase phase, size_t *count, struct sr_error *err);

int sr_slurm_node_set_address(const char *name, const char *address, struct sr_error *err);

/* Sets NodeAddr and NodeHostname back to the name. A node that Slurm lacks is no failure. */
int sr_slurm_node_reset_address(const char *name, struct sr_error *err);

/* Ends the start of a node: its jobs are requeued, SuspendProgram runs, and after SuspendTimeout
 * it can be tried again. */
int sr_slurm_node_give_back(const char *name, const char *reason, struct sr_error *err);

int sr_slurm_node_set_down(const char *name, const char *reason, struct sr_error *err);

enum sr_node_request {
    SR_NODE_POWER_UP,
    SR_NODE_POWER_DOWN, /* once it is idle */
    SR_NODE_REVIVE,     /* ends a down or a drain */
};

int sr_slurm_node_request(const char *name, enum sr_node_request request, struct sr_error *err);
