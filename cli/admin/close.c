/* sregion close and sregion reopen: an admin keeps new jobs out of a region, or lets them in. */
#include <getopt.h>

#include "cli/caller.h"
#include "cli/commands.h"
#include "cli/output/table.h"
#include "lib/failover/admin_closure.h"
#include "lib/power/program.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "lib/util/units.h"

enum { LONGEST_DAYS = 365, DAY = 24 * 3600 };

struct order {
    const char *region;
    const char *pool;
    const char *length;
    const char *reason;
};

static int read_order(int argc, char **argv, const struct option *options, struct order *order)
{
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return -1;
        *(option == 'p' ? &order->pool : option == 'f' ? &order->length : &order->reason) = optarg;
    }
    if (optind + 1 != argc)
        return -1;
    order->region = strcasecmp(argv[optind], "all") == 0 ? NULL : argv[optind];
    return 0;
}

/* With no closing, it reopens. */
static int carry_out(const struct order *order, const struct sr_closing *closing,
                     struct sr_error *err)
{
    SR_PROGRAM struct sr_program program = {0};
    SR_STRV struct sr_strv changes = {0};
    struct sr_pool_selection pool_regions;
    sr_log_start("sregion");
    if (sr_start_as_admin(&program, err) < 0 ||
        sr_pool_selection_parse(program.config, order->pool, order->region, &pool_regions, err) < 0)
        return -1;
    int result = closing ? sr_admin_close(&pool_regions, closing, &changes, err)
                         : sr_admin_reopen(&pool_regions, &changes, err);
    if (!isatty(STDOUT_FILENO) || !isatty(STDERR_FILENO)) /* else the log has shown them */
        sr_strv_foreach (change, &changes)
            sr_print_paragraph("%s", change);
    if (result == 0 && !changes.count)
        puts("Nothing was closed there.");
    return result;
}

int sr_command_close(int argc, char **argv, struct sr_error *err)
{
    static const struct option options[] = {{"pool", required_argument, NULL, 'p'},
                                            {"for", required_argument, NULL, 'f'},
                                            {"reason", required_argument, NULL, 'r'},
                                            {0}};
    struct order order = {0};
    int64_t seconds = 0;
    if (read_order(argc, argv, options, &order) < 0)
        return SR_BAD_USAGE;
    if (order.length && sr_parse_duration(order.length, &seconds, err) < 0)
        return sr_fail_within(err, "--for");
    if (order.length && (seconds < 60 || seconds > LONGEST_DAYS * DAY))
        return sr_fail(
            err, "--for takes 1m to %dd; without it, a region stays closed until it is reopened",
            LONGEST_DAYS);
    const struct sr_closing closing = {.until = seconds ? time(NULL) + seconds : SR_UNTIL_REOPENED,
                                       .reason = order.reason && *order.reason ? order.reason
                                                                               : "no reason given"};
    return carry_out(&order, &closing, err);
}

int sr_command_reopen(int argc, char **argv, struct sr_error *err)
{
    static const struct option options[] = {{"pool", required_argument, NULL, 'p'}, {0}};
    struct order order = {0};
    return read_order(argc, argv, options, &order) < 0 ? SR_BAD_USAGE
                                                       : carry_out(&order, NULL, err);
}
