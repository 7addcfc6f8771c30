#include "lib/cost/headroom.h"

/* Amounts have six decimals, and 3 times 0.1 must fit into 0.3. */
#define TOLERANCE 5e-7

static double added_cost(const struct sr_room_node *node)
{
    return node->has_vm ? 0 : node->place->price.per_hour;
}

static bool is_in(const struct sr_room_node *node)
{
    return node->state == SR_ROOM_ADMITTED || node->state == SR_ROOM_UP;
}

static double cost_of_state(const struct sr_room *room, enum sr_room_state state)
{
    double cost = 0;
    for (size_t p = 0; p < room->place_count; p++)
        for (size_t n = 0; n < room->places[p].count; n++)
            if (room->places[p].nodes[n].state == state)
                cost += added_cost(&room->places[p].nodes[n]);
    return cost;
}

void sr_room_count_unmetered(struct sr_room *room)
{
    room->rate += cost_of_state(room, SR_ROOM_ADMITTED) + cost_of_state(room, SR_ROOM_UP);
}

static enum sr_room_limit outright_limit(const struct sr_room *room,
                                         const struct sr_room_place *place)
{
    if (room->spent >= room->monthly)
        return SR_LIMIT_MONTHLY;
    return place->price.source ? SR_LIMIT_NONE : SR_LIMIT_NO_PRICE;
}

static bool fits(const struct sr_room *room, double rate)
{
    return rate <= room->hourly + TOLERANCE;
}

enum sr_room_limit sr_room_admit(struct sr_room *room, struct sr_room_node *const *nodes,
                                 size_t count)
{
    double rate = room->rate;
    for (size_t i = 0; i < count; i++) {
        if (is_in(nodes[i]))
            continue;
        enum sr_room_limit limit = outright_limit(room, nodes[i]->place);
        if (limit)
            return limit;
        rate += added_cost(nodes[i]);
        if (!fits(room, rate))
            return SR_LIMIT_HOURLY;
    }
    room->rate = rate;
    for (size_t i = 0; i < count; i++)
        if (!is_in(nodes[i]))
            nodes[i]->state = SR_ROOM_ADMITTED;
    return SR_LIMIT_NONE;
}

enum { RANKS = 3 };

/* The order in which nodes are left open. RANKS for one that is not off. */
static int rank(const struct sr_room_node *node)
{
    if (node->state == SR_ROOM_OFF)
        return node->is_named ? 0 : 1;
    return node->state == SR_ROOM_UNUSABLE ? 2 : RANKS;
}

static void bar_place(const struct sr_room *room, struct sr_room_place *place, double rate)
{
    enum sr_room_limit limit = outright_limit(room, place);
    place->open = place->barred = 0;
    for (int turn = 0; turn <= RANKS; turn++)
        for (struct sr_room_node *node = place->nodes; node < place->nodes + place->count; node++) {
            if (rank(node) != turn)
                continue;
            if (turn == RANKS) {
                /* Or a long queue would keep the VMs for ever. Held output needs its own job. */
                node->is_barred =
                    limit == SR_LIMIT_MONTHLY && node->state == SR_ROOM_UP && !node->holds_output;
            } else {
                node->is_barred =
                    limit || !fits(room, rate + (double)(place->open + 1) * place->price.per_hour);
                place->open += !node->is_barred;
            }
            place->barred += node->is_barred;
        }
}

/* Nodes that ask are about to be admitted, or else given back, which brings another look. */
void sr_room_bar(struct sr_room *room)
{
    double rate = room->rate + cost_of_state(room, SR_ROOM_ASKING);
    for (size_t i = 0; i < room->place_count; i++)
        bar_place(room, &room->places[i], rate);
}

enum sr_room_limit sr_room_limit(const struct sr_room *room, const struct sr_room_place *place,
                                 size_t nodes)
{
    if (place->barred == 0 || place->open >= (nodes ?: 1))
        return SR_LIMIT_NONE;
    return outright_limit(room, place) ?: SR_LIMIT_HOURLY;
}
