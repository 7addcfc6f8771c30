#include "lib/azure/budget.h"

#include "lib/state/shared.h"
#include "lib/util/clock.h"
#include "lib/util/task.h"

static const struct {
    const char *name;
    struct sr_rate rate;
} meters[SR_METER_COUNT] = {
    [SR_METER_READ] = {"reads", {250, 40}},
    [SR_METER_WRITE] = {"writes", {200, 100}},
    [SR_METER_DELETE] = {"deletes", {200, 100}},
    [SR_METER_ZONE_READ] = {"zone_reads", {200, 300}},
    [SR_METER_ZONE_WRITE] = {"zone_writes", {60, 1000}},
    [SR_METER_ZONE_DELETE] = {"zone_deletes", {60, 1000}},
};

/* Without the file, the program's own copy carries on. */
static struct sr_shared load(struct sr_budget *budget)
{
    struct sr_shared shared =
        sr_shared_open(budget->state_dir, "budget.json", budget->subscription);
    for (size_t i = 0; shared.value && i < SR_METER_COUNT; i++) {
        const cJSON *bucket = sr_json_at(shared.value, meters[i].name);
        budget->buckets[i] = (struct sr_bucket){sr_json_integer(bucket, "full_at"),
                                                sr_json_integer(bucket, "urgent_until")};
    }
    return shared;
}

static void store(const struct sr_budget *budget, const struct sr_shared *shared)
{
    SR_JSON cJSON *value = cJSON_CreateObject();
    for (size_t i = 0; i < SR_METER_COUNT; i++) {
        cJSON *bucket = cJSON_AddObjectToObject(value, meters[i].name);
        if (!sr_json_put_integer(bucket, "full_at", budget->buckets[i].full_at) ||
            !sr_json_put_integer(bucket, "urgent_until", budget->buckets[i].urgent_until))
            return;
    }
    sr_shared_store(shared, value);
}

static int64_t try_take(struct sr_budget *budget, enum sr_meter meter, bool urgent)
{
    SR_SHARED struct sr_shared shared = load(budget);
    int64_t wait =
        sr_bucket_take(&budget->buckets[meter], &meters[meter].rate, urgent, sr_now_ms());
    store(budget, &shared);
    return wait;
}

bool sr_budget_take(struct sr_budget *budget, enum sr_meter meter, bool urgent)
{
    SR_TURN bool *turn = sr_task_take_turn(&budget->has_waiter[meter][urgent]);
    if (!turn)
        return false;
    for (int64_t wait; (wait = try_take(budget, meter, urgent)) > 0;)
        if (!sr_task_sleep(wait))
            return false;
    return true;
}

void sr_budget_limit(struct sr_budget *budget, enum sr_meter meter, int64_t left, int64_t delay_ms)
{
    SR_SHARED struct sr_shared shared = load(budget);
    sr_bucket_limit(&budget->buckets[meter], &meters[meter].rate, left, sr_now_ms() + delay_ms);
    store(budget, &shared);
}
