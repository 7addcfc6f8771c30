/* Sums the cost of this month's ended VMs, from a stored subtotal on, and of the VMs that exist. */
#include "lib/cost/spending.h"

#include <math.h>
#include <sys/param.h>

#include "lib/cost/cost_ledger.h"
#include "lib/state/durable.h"

/* Beside the ledger, so that it goes if that is removed. */
#define SUM "usage/sum.json"

static void recall(const struct sr_config *config, struct sr_spending *spending)
{
    SR_JSON cJSON *sum = sr_durable_load(config->cluster.state_dir, SUM);
    double closed = cJSON_GetNumberValue(sr_json_at(sum, "cost"));
    if (sr_json_integer(sum, "month") != spending->month ||
        !sr_json_is(sum, "currency", config->cluster.currency) || !isfinite(closed) || closed < 0 ||
        sr_json_integer(sum, "offset") < 0)
        return;
    spending->offset = sr_json_integer(sum, "offset");
    spending->closed = closed;
}

static double cost_between(const struct sr_vm_life *vm, time_t from, time_t to)
{
    return vm->price * (double)MAX(0, to - MAX(vm->began, from)) / 3600;
}

/* In this order a VM that ends meanwhile is met twice, which shows, and is never missed. */
int sr_spending_load(const struct sr_config *config, time_t now, struct sr_spending *spending,
                     struct sr_error *err)
{
    SR_VM_LIVES struct sr_vm_lives closed = {0};
    spending->month = sr_month_start(now, 0);
    sr_prices_load(config, &spending->prices);
    recall(config, spending);
    if (sr_vm_lives_load_open(config, &spending->vms, err) < 0 ||
        sr_vm_lives_load_month(config, spending->month, &spending->offset, &closed, err) < 0)
        return -1;
    for (size_t i = 0; i < closed.count; i++) {
        struct sr_vm_life *vm = &closed.items[i];
        struct sr_vm_life *twin = sr_vm_lives_find(&spending->vms, vm->node);
        if (twin && twin->began == vm->began)
            twin->ended = vm->ended;
        sr_vm_life_price(vm, config, &spending->prices);
        spending->closed +=
            cost_between(vm, spending->month, MIN(vm->ended, sr_month_start(now, 1)));
    }
    spending->this_month = spending->closed;
    for (size_t i = 0; i < spending->vms.count; i++) {
        struct sr_vm_life *vm = &spending->vms.items[i];
        if (vm->ended)
            continue;
        spending->unpriced_vms += !sr_vm_life_price(vm, config, &spending->prices);
        spending->per_hour += vm->price;
        spending->this_month += cost_between(vm, spending->month, now);
    }
    return 0;
}

int sr_spending_store(const struct sr_config *config, const struct sr_spending *spending,
                      struct sr_error *err)
{
    SR_JSON cJSON *sum = cJSON_CreateObject();
    if (!sr_json_put_integer(sum, "month", spending->month) ||
        !sr_json_put_text(sum, "currency", config->cluster.currency) ||
        !sr_json_put_integer(sum, "offset", spending->offset) ||
        !cJSON_AddNumberToObject(sum, "cost", spending->closed))
        return sr_fail_memory(err);
    return spending->offset ? sr_durable_store(config->cluster.state_dir, SUM, sum, err) : 0;
}

void sr_spending_clear(struct sr_spending *spending)
{
    sr_prices_clear(&spending->prices);
    sr_vm_lives_clear(&spending->vms);
}
