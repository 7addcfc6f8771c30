/* Creates, changes, lists and deletes reservations through libslurm. */
#include "lib/slurm/reservation.h"

#include "lib/slurm/client.h"
#include "lib/slurm/version.h"
#include "lib/util/text.h"

SR_DEFINE_CLEANUP(list_freep, reserve_info_msg_t *, slurm_free_reservation_info_msg)
#define RESERVATION_LIST SR_CLEANUP(list_freep)

static int load(reserve_info_msg_t **list, struct sr_error *err)
{
    if (slurm_load_reservations(0, list) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot ask slurmctld for its reservations");
    return 0;
}

static const reserve_info_t *find(const reserve_info_msg_t *list, const char *name)
{
    for (uint32_t i = 0; i < list->record_count; i++)
        if (sr_equal(list->reservation_array[i].name, name))
            return &list->reservation_array[i];
    return NULL;
}

static bool is_in_force(const reserve_info_t *info)
{
    return info && info->end_time > time(NULL);
}

int sr_slurm_reservations_list(struct sr_strv *names, struct sr_error *err)
{
    RESERVATION_LIST reserve_info_msg_t *list = NULL;
    if (load(&list, err) < 0)
        return -1;
    for (uint32_t i = 0; i < list->record_count; i++)
        if (is_in_force(&list->reservation_array[i]) &&
            sr_strv_add(names, list->reservation_array[i].name) < 0)
            return sr_fail_memory(err);
    return 0;
}

int sr_slurm_reservation_ends(const char *const *names, time_t *ends, size_t count,
                              struct sr_error *err)
{
    RESERVATION_LIST reserve_info_msg_t *list = NULL;
    if (load(&list, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const reserve_info_t *info = find(list, names[i]);
        ends[i] = is_in_force(info) ? info->end_time : 0;
    }
    return 0;
}

int sr_slurm_nodes_in_maintenance(const char *reservation, struct sr_strv *names,
                                  struct sr_error *err)
{
    RESERVATION_LIST reserve_info_msg_t *list = NULL;
    if (load(&list, err) < 0)
        return -1;
    for (uint32_t i = 0; i < list->record_count; i++) {
        const reserve_info_t *info = &list->reservation_array[i];
        if (reservation && !sr_equal(info->name, reservation))
            continue;
        if (info->flags & RESERVE_FLAG_MAINT && info->start_time <= time(NULL) &&
            is_in_force(info) && sr_slurm_expand_hosts(info->node_list ?: "", names, err) < 0)
            return -1;
    }
    return 0;
}

static resv_desc_msg_t change_for(const char *name, const char *nodes)
{
    resv_desc_msg_t change;
    slurm_init_resv_desc_msg(&change);
    change.name = (char *)name;
    change.node_list = (char *)nodes;
    return change;
}

/* As maintenance, it may overlap an admin's reservations, and accounting charges it to nobody. */
static int create(const char *name, const char *nodes, time_t end, struct sr_error *err)
{
    resv_desc_msg_t change = change_for(name, nodes);
    change.start_time = time(NULL);
    change.end_time = end;
    change.users = "root";
    change.flags = RESERVE_FLAG_MAINT | RESERVE_FLAG_IGN_JOBS | RESERVE_FLAG_STATIC;
    char *created = slurm_create_reservation(&change);
    if (!created)
        return sr_slurm_fail(err, "cannot create reservation %s", name);
    SR_SLURM_FREE_NAME(created);
    return 0;
}

/* Each change is a row in the accounting database, so none is made without need. */
static int update(const reserve_info_t *info, const char *nodes, time_t end, struct sr_error *err)
{
    SR_STRV struct sr_strv names = {0};
    if (sr_slurm_expand_hosts(info->node_list ?: "", &names, err) < 0)
        return -1;
    SR_FREE char *present = sr_strv_join(&names, ",");
    resv_desc_msg_t change = change_for(info->name, nodes);
    if (sr_equal(present, nodes) && info->end_time == end)
        return 0;
    change.end_time = end;
    if (slurm_update_reservation(&change) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot change reservation %s", info->name);
    return 0;
}

static int reserve(const char *name, const struct sr_strv *nodes, time_t end, bool may_create,
                   struct sr_error *err)
{
    RESERVATION_LIST reserve_info_msg_t *list = NULL;
    SR_FREE char *hostlist = sr_strv_join(nodes, ",");
    if (!hostlist)
        return sr_fail_memory(err);
    if (load(&list, err) < 0)
        return -1;
    const reserve_info_t *info = find(list, name);
    if (is_in_force(info) && nodes->count)
        return update(info, hostlist, end, err);
    if (info &&
        slurm_delete_reservation(&(reservation_name_msg_t){.name = (char *)name}) !=
            SLURM_SUCCESS &&
        errno != ESLURM_RESERVATION_INVALID)
        return sr_slurm_fail(err, "cannot delete reservation %s", name);
    return may_create && nodes->count && end > time(NULL) ? create(name, hostlist, end, err) : 0;
}

int sr_slurm_reserve(const char *name, const struct sr_strv *nodes, time_t end,
                     struct sr_error *err)
{
    return reserve(name, nodes, end, true, err);
}

int sr_slurm_reservation_adjust(const char *name, const struct sr_strv *nodes, time_t end,
                                struct sr_error *err)
{
    return reserve(name, nodes, end, false, err);
}
