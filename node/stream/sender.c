/* Sends the plan, the ledgers and the files to the receiver, and takes its journal back. Where
 * the stream fails or would be slower, the pass goes through the mount. */
#include "node/stream/sender.h"

#include <sys/param.h>
#include <sys/wait.h>

#include "lib/util/text.h"
#include "node/fs/nfs_cache.h"
#include "node/stage/journal.h"
#include "node/stream/bypass.h"
#include "node/stream/content.h"
#include "node/stream/manifest.h"

enum { USE_MOUNT = 1 };

/* ssh moves 2 MiB in a round trip, and the mount takes two round trips for a file. So the mount is
 * quicker for files above this size. One that bypasses the stream counts as SR_BYPASS_SIZE. */
enum { LARGE_FILE = 4 << 20 };

static pid_t start_side_work(const struct sr_route *route, const struct sr_delivery_plan *plan)
{
    pid_t child = route->meanwhile ? fork() : -1;
    if (child != 0)
        return child;
    route->meanwhile(plan->context);
    _exit(EXIT_SUCCESS);
}

static void await_side_work(pid_t *child)
{
    if (*child > 0)
        TEMP_FAILURE_RETRY(waitpid(*child, NULL, 0));
    *child = -1;
}

static void send_ledger(struct sr_wire *wire, const struct sr_ledger *ledger)
{
    SR_FCLOSE FILE *file = sr_content_writer(wire);
    if (!file || sr_ledger_dump(ledger, file) < 0)
        sr_wire_break(wire, "cannot send the ledger");
}

static void send_plan(struct sr_wire *wire, const struct sr_pass *pass, const char *journal)
{
    const struct sr_delivery_plan *plan = pass->plan;
    const struct sr_message message = {
        "plan", .numbers = {plan->is_overlay, plan->is_final, plan->started, plan->destination_mode,
                            pass->has_deferred, pass->keeps_deleted, plan->destination_inode,
                            pass->keeps_replaced, pass->defers_deletions}};
    sr_wire_send_texts(wire, message, (const char *[]){plan->job, plan->node, journal, NULL});
    send_ledger(wire, pass->ledger);
    send_ledger(wire, pass->appends);
    sr_manifest_send(wire, &pass->changes);
}

/* Without its holes, and without room that was only reserved. */
static int64_t bytes_of(const struct sr_change *change)
{
    return MIN(change->status.st_size, change->status.st_blocks * S_BLKSIZE);
}

static void send_file(struct sr_wire *wire, struct sr_pass *pass, struct sr_change *change)
{
    struct sr_error cause;
    bool is_link = change->kind == SR_CHANGE_LINK;
    SR_CLOSE int local = is_link ? -1 : sr_open_finished(pass, change, &cause);
    struct sr_message message = sr_status_message("file", &change->status);
    message.numbers[SR_STATUS_NUMBERS] = change->index;
    message.numbers[SR_STATUS_NUMBERS + 1] = change->first_name ? change->first_name->index : 0;
    message.numbers[SR_STATUS_NUMBERS + 2] = (int64_t)change->status.st_nlink;
    bool bypasses = local >= 0 && bytes_of(change) > SR_BYPASS_SIZE;
    message.numbers[SR_STATUS_NUMBERS + 3] = bypasses;
    sr_attributes_send(wire, change);
    sr_wire_send(wire, &message);
    int64_t size = change->status.st_size;
    int sent = local < 0  ? 0
               : bypasses ? sr_bypass_send(wire, pass->plan->destination, local, size)
                          : sr_content_send(wire, local, size);
    if (sent < 0)
        sr_error_set(&cause, "cannot read it on local disk: %m");
    if (sent < 0 || (!is_link && local == -1))
        sr_wire_say(wire, "failed", cause.text);
    else if (local == SR_FILE_WAITS || sr_must_wait(pass, change, local))
        sr_wire_say(wire, "waits", NULL);
    else
        sr_wire_say(wire, "whole", NULL);
}

static void send_files(struct sr_wire *wire, struct sr_pass *pass, bool markers)
{
    size_t count;
    SR_FREE struct sr_change **files = sr_pass_files(pass, markers, &count);
    if (!files)
        sr_wire_break(wire, "out of memory");
    for (size_t i = 0; files && i < count && !sr_wire_problem(wire); i++)
        send_file(wire, pass, files[i]);
    sr_wire_say(wire, "done", NULL);
}

/* Returns the receiver's last word on the pass. */
static const struct sr_message *send_all(struct sr_wire *wire, struct sr_pass *pass,
                                         pid_t *side_work)
{
    const struct sr_delivery_plan *plan = pass->plan;
    struct sr_error cause;
    sr_wire_say(wire, "go", NULL);
    send_files(wire, pass, false);
    const struct sr_message *message = sr_wire_receive(wire);
    if (!sr_equal(message->verb, "markers"))
        return message;
    bool are_wanted = message->numbers[0];
    await_side_work(side_work);
    if (plan->before_markers && plan->before_markers(plan->context, &cause) < 0) {
        sr_wire_say(wire, "failed", cause.text);
    } else {
        sr_wire_say(wire, "go", NULL);
        if (are_wanted)
            send_files(wire, pass, true);
    }
    return sr_wire_receive(wire);
}

static int take_journal(struct sr_wire *wire, struct sr_pass *pass)
{
    struct sr_error cause;
    SR_FCLOSE FILE *records = sr_content_reader(wire);
    if (!records || sr_journal_take(pass, records, &cause) < 0)
        return sr_wire_break(wire, records ? cause.text : "out of memory");
    sr_wire_say(wire, "taken", NULL);
    if (!sr_wire_expect(wire, sr_wire_receive(wire), "removed"))
        return -1;
    return sr_journal_end(pass, &cause) < 0 ? sr_wire_break(wire, cause.text) : 0;
}

static int converse(struct sr_link *link, struct sr_pass *pass, pid_t *side_work,
                    struct sr_error *err)
{
    const char *journal = sr_journal_begin(pass, err);
    if (!journal)
        return -1;
    send_plan(link->wire, pass, journal);
    if (!sr_link_is_ready(link))
        return USE_MOUNT;
    const struct sr_message *outcome = send_all(link->wire, pass, side_work);
    if (!sr_wire_expect(link->wire, outcome, "outcome"))
        return USE_MOUNT;
    SR_FREE char *cause = sr_printable(outcome->body);
    int result = outcome->numbers[0] ? 0 : sr_fail(err, "%s", cause ? cause : "out of memory");
    pass->has_deferred |= outcome->numbers[1] != 0;
    pass->totals->has_sent |= outcome->numbers[2] != 0;
    pass->totals->has_replaced |= outcome->numbers[3] != 0;
    if (take_journal(link->wire, pass) < 0)
        return USE_MOUNT;
    sr_mark_seen(pass);
    return sr_pass_conclude(pass, result, err);
}

/* The top directory alone takes fewer round trips than a login. */
static bool is_quicker_by_stream(const struct sr_route *route, const struct sr_pass *pass)
{
    int64_t count = 0, bytes = 0;
    for (size_t i = 1; i < pass->changes.count; i++) {
        const struct sr_change *change = pass->changes.items[i];
        count += change->is_pending;
        bytes += change->is_pending ? MIN(bytes_of(change), SR_BYPASS_SIZE) : 0;
    }
    if (count < route->min_files)
        return false;
    return count ? bytes / count <= LARGE_FILE : sr_has_withdrawn_files(pass);
}

static int try_stream(struct sr_route *route, const struct sr_delivery_plan *plan,
                      struct sr_delivery_totals *totals, struct sr_error *err)
{
    SR_CLEANUP(sr_pass_clear)
    struct sr_pass pass = {.plan = plan, .totals = totals, .tree = -1, .destination = -1};
    SR_LINK struct sr_link link = SR_NO_LINK;
    if (sr_pass_open(&pass, err) < 0)
        return -1;
    if (!is_quicker_by_stream(route, &pass))
        return sr_pass_conclude(&pass, sr_pass_run(&pass, err), err);
    if (sr_link_start(&link, route) < 0)
        return USE_MOUNT;
    SR_CLEANUP(await_side_work) pid_t side_work = start_side_work(route, plan);
    if (sr_link_open(&link, route, "deliver", plan->destination) < 0)
        return USE_MOUNT;
    int result = converse(&link, &pass, &side_work, err);
    if (result == USE_MOUNT)
        sr_link_blame(&link, route);
    else
        route->has_delivered = true;
    /* Home has changed behind the mount's back, and another pass will follow. */
    if (result != 0 || !plan->is_final)
        sr_nfs_forget_names(plan->destination);
    return result;
}

int sr_stream_deliver(struct sr_route *route, const struct sr_delivery_plan *plan,
                      struct sr_delivery_totals *totals, struct sr_error *err)
{
    int result = route->exec ? try_stream(route, plan, totals, err) : USE_MOUNT;
    return result == USE_MOUNT ? sr_deliver(plan, totals, err) : result;
}
