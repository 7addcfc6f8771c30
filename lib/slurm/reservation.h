/* Reservations that keep jobs off nodes for a while, and then end by themselves. */
#pragma once

#include <time.h>

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* Adds the names of those that are in force. */
int sr_slurm_reservations_list(struct sr_strv *names, struct sr_error *err);

/* For each name, its end, or 0 unless the reservation is in force. */
int sr_slurm_reservation_ends(const char *const *names, time_t *ends, size_t count,
                              struct sr_error *err);

/* Adds the nodes that this maintenance reservation keeps jobs off now; with NULL, any, ours or not.
 */
int sr_slurm_nodes_in_maintenance(const char *reservation, struct sr_strv *names,
                                  struct sr_error *err);

/* Makes the reservation, or gives the one in force these nodes; with none, it is deleted.
 * Jobs that are on the nodes already stay. */
int sr_slurm_reserve(const char *name, const struct sr_strv *nodes, time_t end,
                     struct sr_error *err);

/* The same, but one that is gone stays gone. */
int sr_slurm_reservation_adjust(const char *name, const struct sr_strv *nodes, time_t end,
                                struct sr_error *err);
