/* What the cluster spends now and has spent this month. It is quick however long the ledger is,
 * since a stored sum stands for the part that has been read before. */
#pragma once

#include "lib/cost/vm_lives.h"

struct sr_spending {
    struct sr_prices prices;
    struct sr_vm_lives vms; /* that exist, priced if possible; pass over any that has ended */
    double per_hour;
    double this_month;
    size_t unpriced_vms; /* that exist, and count as free */

    time_t month;
    off_t offset;  /* in the month's ledger of VMs */
    double closed; /* the cost of those up to there */
};

int sr_spending_load(const struct sr_config *config, time_t now, struct sr_spending *spending,
                     struct sr_error *err);

/* Lets later loads begin where this one ended. For Slurm's user. */
int sr_spending_store(const struct sr_config *config, const struct sr_spending *spending,
                      struct sr_error *err);

void sr_spending_clear(struct sr_spending *spending);
#define SR_SPENDING SR_CLEANUP(sr_spending_clear)
