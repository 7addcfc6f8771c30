/* What the spending ceilings leave room for, as pure functions of what has been seen. */
#pragma once

#include "lib/cost/prices.h"

enum sr_room_state {
    SR_ROOM_UNUSABLE, /* off or stopping, and not fit to start now */
    SR_ROOM_OFF,
    SR_ROOM_ASKING, /* Slurm wants it started */
    SR_ROOM_ADMITTED,
    SR_ROOM_UP,
    SR_ROOM_ABSENT, /* from Slurm */
};

struct sr_room_node {
    const char *name;
    const struct sr_room_place *place;
    enum sr_room_state state;
    bool has_vm;   /* which the rate has already */
    bool is_named; /* by a waiting job's --nodelist */
    bool holds_output;
    bool is_barred; /* jobs are to be kept off it */
};

/* One pool in one region. */
struct sr_room_place {
    const struct sr_pool *pool;
    const char *region;
    struct sr_price price;
    struct sr_room_node *nodes;
    size_t count;
    size_t open; /* nodes that may yet start */
    size_t barred;
};

struct sr_room {
    double hourly; /* the ceilings; infinite if there is none */
    double monthly;
    double rate; /* an hour, of the VMs that exist or have been admitted */
    double spent;
    struct sr_room_place *places;
    size_t place_count;
};

/* Why a place lets no more nodes start. */
enum sr_room_limit {
    SR_LIMIT_NONE,
    SR_LIMIT_HOURLY,
    SR_LIMIT_MONTHLY,
    SR_LIMIT_NO_PRICE,
};

/* Adds to the rate the nodes that are up or admitted, and whose VMs it does not have. */
void sr_room_count_unmetered(struct sr_room *room);

/* Admits all of the nodes, or none of them and says why. */
enum sr_room_limit sr_room_admit(struct sr_room *room, struct sr_room_node *const *nodes,
                                 size_t count);

/* Leaves as many nodes open in each place as the room would pay for if all of it went there, so
 * that jobs keep their choice of region. Past the month's ceiling it bars those that are up too. */
void sr_room_bar(struct sr_room *room);

/* What keeps a job of so many nodes out of the place, after sr_room_bar(). */
enum sr_room_limit sr_room_limit(const struct sr_room *room, const struct sr_room_place *place,
                                 size_t nodes);
