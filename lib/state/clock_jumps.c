/* Stores the wall clock's offset from the monotonic clock in clock.json. A change of a minute or
 * more between two calls is a jump. */
#include "lib/state/clock_jumps.h"

#include <inttypes.h>
#include <time.h>

#include "lib/state/shared.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"

enum {
    ROUNDING_SECONDS = 1,
    LEAST_JUMP_SECONDS = 60,
};

static void store(const struct sr_shared *shared, int64_t offset, struct sr_jumps jumps,
                  int64_t noticed)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    if (sr_json_put_integer(json, "offset", offset) &&
        sr_json_put_integer(json, "ahead", jumps.ahead) &&
        sr_json_put_integer(json, "back", jumps.back) &&
        sr_json_put_integer(json, "noticed", noticed))
        sr_shared_store(shared, json);
}

struct sr_jumps sr_clock_jumps(const char *directory, int64_t memory)
{
    SR_SHARED struct sr_shared shared = sr_shared_open(directory, "clock.json", "clock");
    int64_t steady = sr_now_ms() / 1000;
    int64_t offset = time(NULL) - steady;
    int64_t jump = shared.value ? offset - sr_json_integer(shared.value, "offset") : 0;
    int64_t noticed = sr_json_integer(shared.value, "noticed");
    struct sr_jumps jumps = {0};
    if (steady - noticed < memory)
        jumps = (struct sr_jumps){sr_json_integer(shared.value, "ahead"),
                                  sr_json_integer(shared.value, "back")};
    if (imaxabs(jump) >= LEAST_JUMP_SECONDS) {
        sr_log(LOG_WARNING,
               "this host's clock has jumped %jd s %s; held output is kept all the same",
               imaxabs(jump), jump > 0 ? "ahead" : "back");
        *(jump > 0 ? &jumps.ahead : &jumps.back) += imaxabs(jump);
        noticed = steady;
    }
    if (!shared.value || imaxabs(jump) > ROUNDING_SECONDS)
        store(&shared, offset, jumps, noticed);
    return jumps;
}
