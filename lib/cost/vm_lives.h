/* The lives of VMs. One that exists has a file named after its node in usage/open/, which is
 * changed under that node's lock. When the VM is gone, its record moves to the ledger. So does
 * that of a deallocated VM, whose file stays with its end in it: a start begins another life. */
#pragma once

#include "lib/config/nodes.h"
#include "lib/cost/prices.h"

enum { SR_LIFE_NAME = 64 };

struct sr_vm_life {
    char node[SR_LIFE_NAME];
    char pool[SR_LIFE_NAME]; /* these three are empty for a node that the config lacks */
    char region[SR_LIFE_NAME];
    char size[SR_LIFE_NAME];
    bool is_spot;
    time_t began;     /* when it was asked for; 0 if there is no such VM */
    time_t created;   /* the VM's, which is earlier if it was started again */
    time_t ready;     /* when its slurmd started, or 0 */
    time_t ended;     /* or 0 */
    char currency[4]; /* empty if it has no price */
    double price;     /* of an hour */
};

struct sr_vm_lives {
    struct sr_vm_life *items;
    size_t count;
};

void sr_vm_lives_clear(struct sr_vm_lives *lives);
#define SR_VM_LIVES SR_CLEANUP(sr_vm_lives_clear)

/* Without a price yet. */
struct sr_vm_life sr_vm_life_of(const struct sr_node *node, time_t began);

/* Gives it today's price, unless it has one in the cluster's currency. False if it has none then;
 * its price is 0. */
bool sr_vm_life_price(struct sr_vm_life *life, const struct sr_config *config,
                      const struct sr_prices *prices);

/* The node's open record. `began` is 0 if there is none. */
int sr_vm_life_load(const struct sr_config *config, const char *node, struct sr_vm_life *life,
                    struct sr_error *err);
int sr_vm_life_store(const struct sr_config *config, const struct sr_vm_life *life,
                     struct sr_error *err);

/* Moves it to the ledger. `ended` must be set. */
int sr_vm_life_close(const struct sr_config *config, const struct sr_vm_life *life,
                     struct sr_error *err);

/* Those of all VMs that bill, sorted for sr_vm_lives_find(). */
int sr_vm_lives_load_open(const struct sr_config *config, struct sr_vm_lives *lives,
                          struct sr_error *err);
struct sr_vm_life *sr_vm_lives_find(const struct sr_vm_lives *lives, const char *node);

/* Adds a month's closed records from `*offset` on, and moves that to their end. */
int sr_vm_lives_load_month(const struct sr_config *config, time_t month, off_t *offset,
                           struct sr_vm_lives *lives, struct sr_error *err);
