/* The receiver's side of a delivery. It runs a pass with the same code as the mount route, but
 * takes the files from the stream in place of the node's tree. */
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/stage/append.h"
#include "node/stage/journal.h"
#include "node/stream/bypass.h"
#include "node/stream/content.h"
#include "node/stream/manifest.h"
#include "node/stream/receiver.h"

/* The rules read a file's bytes more than once. A larger file waits for them at home. */
enum { MEMORY_LIMIT = 8 << 20 };

struct reception {
    struct sr_receiver *receiver;
    struct sr_wire *wire;
    struct sr_delivery_plan plan;
    struct sr_delivery_totals totals;
    struct sr_pass pass;
    struct sr_strv names; /* of the job, the node and the journal */
    bool has_files_coming;
    bool bypasses; /* the file whose heading came last */
};

static void reception_clear(struct reception *reception)
{
    sr_pass_clear(&reception->pass);
    sr_strv_clear(&reception->names);
}

static void require(const struct reception *reception, const struct sr_message *message,
                    const char *verb)
{
    if (!sr_wire_expect(reception->wire, message, verb))
        sr_receiver_quit(reception->receiver, NULL);
}

/* Reads the next file's heading. NULL after the last. */
static struct sr_change *next_file(struct reception *reception)
{
    struct sr_changes *changes = &reception->pass.changes;
    const struct sr_message *message = sr_attributes_receive(reception->wire, changes);
    reception->has_files_coming = !sr_equal(message->verb, "done");
    if (!reception->has_files_coming)
        return NULL;
    require(reception, message, "file");
    uint64_t index = message->numbers[SR_STATUS_NUMBERS];
    struct sr_change *change = index < changes->count ? changes->items[index] : NULL;
    if (!change || (change->kind != SR_CHANGE_FILE && change->kind != SR_CHANGE_LINK))
        sr_receiver_quit(reception->receiver, "the stream has a file that is not in its list");
    uint64_t first = message->numbers[SR_STATUS_NUMBERS + 1];
    change->first_name = first && first < changes->count ? changes->items[first] : NULL;
    change->status = sr_message_status(message);
    change->status.st_nlink = message->numbers[SR_STATUS_NUMBERS + 2];
    reception->bypasses = message->numbers[SR_STATUS_NUMBERS + 3];
    return change;
}

static const struct sr_message *receive_content(const struct reception *reception,
                                                const struct sr_change *change, int fd,
                                                int *failure)
{
    int64_t size = change->status.st_size;
    return reception->bypasses
               ? sr_bypass_receive(reception->wire, fd, change->spool, size, failure)
               : sr_content_receive(reception->wire, fd, size, failure);
}

static void skip_file(const struct reception *reception, const struct sr_change *change)
{
    receive_content(reception, change, -1, &(int){0});
}

/* Beside the file's place, so that it only needs renaming. */
static int open_spool(struct reception *reception, const struct sr_change *change,
                      struct sr_error *err)
{
    const char *spool = change->spool;
    const struct sr_pass *pass = &reception->pass;
    const struct sr_entry remark = {SR_SPOOL_REMARK, spool, .kind = SR_ENTRY_REMARK};
    if (sr_ledger_save(pass->ledger, &remark, err) < 0)
        return -1;
    unlinkat(pass->destination, spool, 0);
    int fd = sr_create_spool(pass, change);
    /* The mount route may need no new file there, to append or to find that nothing changed. */
    if (fd < 0)
        sr_receiver_quit(reception->receiver, strerror(errno));
    return fd;
}

static int fill_and_place(struct reception *reception, struct sr_change *change,
                          struct sr_error *err)
{
    int failure = 0;
    SR_CLOSE int local = -1;
    if (change->kind == SR_CHANGE_FILE) {
        local =
            change->spool ? open_spool(reception, change, err) : memfd_create("file", MFD_CLOEXEC);
        failure = local < 0 ? (errno ? errno : EIO) : 0;
    }
    const struct sr_message *end = receive_content(reception, change, local, &failure);
    if (sr_equal(end->verb, "failed"))
        return sr_fail(err, "%s", end->body);
    if (sr_equal(end->verb, "waits")) {
        reception->pass.has_deferred = true;
        return 0;
    }
    require(reception, end, "whole");
    if (failure)
        return sr_fail(err, "%s", strerror(failure));
    if (sr_journal_is_taken(reception->receiver->journal))
        sr_receiver_quit(reception->receiver, "the node has gone on without the stream");
    return sr_place_opened(&reception->pass, change, local, err);
}

static int place_next(struct sr_pass *pass, struct sr_change **placed, struct sr_error *err)
{
    struct reception *reception = pass->plan->context;
    struct sr_change *change = *placed = next_file(reception);
    if (change && !change->is_pending)
        skip_file(reception, change);
    if (!change || !change->is_pending)
        return 0;
    bool is_large = reception->bypasses || change->status.st_size > MEMORY_LIMIT;
    /* The node may remember which file had an earlier spool's name. */
    SR_FREE char *suffix = is_large ? sr_format("%u.spool", change->index) : NULL;
    SR_FREE char *spool = suffix ? sr_home_temporary(pass, change->home_path, suffix) : NULL;
    if (is_large && !spool)
        sr_receiver_quit(reception->receiver, "out of memory");
    change->spool = spool;
    int result = fill_and_place(reception, change, err);
    change->spool = NULL;
    if (spool)
        unlinkat(pass->destination, spool, 0);
    return result;
}

static int ask_for_markers(void *context, struct sr_error *err)
{
    struct reception *reception = context;
    bool are_wanted = !reception->pass.has_deferred;
    sr_wire_send(reception->wire, &(struct sr_message){"markers", .numbers = {are_wanted}});
    const struct sr_message *answer = sr_wire_receive(reception->wire);
    if (sr_equal(answer->verb, "failed"))
        return sr_fail(err, "%s", answer->body);
    require(reception, answer, "go");
    reception->has_files_coming = are_wanted;
    return 0;
}

static void receive_plan(struct reception *reception)
{
    const struct sr_message *message = sr_wire_receive(reception->wire);
    require(reception, message, "plan");
    for (size_t i = 0; i < 3; i++) {
        const char *name = sr_message_text(message, i);
        if (!sr_path_is_name(name) || sr_strv_add(&reception->names, name) < 0)
            sr_receiver_quit(reception->receiver, "the stream has a bad name in its plan");
    }
    reception->plan = (struct sr_delivery_plan){
        .destination = reception->receiver->destination,
        .is_overlay = message->numbers[0],
        .is_final = message->numbers[1],
        .started = message->numbers[2],
        .destination_mode = message->numbers[3],
        .destination_inode = message->numbers[6],
        .job = reception->names.items[0],
        .node = reception->names.items[1],
        .notices = -1,
        .before_markers = ask_for_markers,
        .context = reception,
    };
    reception->pass.has_deferred = message->numbers[4];
    reception->pass.keeps_deleted = message->numbers[5];
    reception->pass.keeps_replaced = message->numbers[7];
    reception->pass.defers_deletions = message->numbers[8];
}

static struct sr_ledger *receive_ledger(struct sr_wire *wire, FILE *journal)
{
    struct sr_error err = {"out of memory"};
    SR_FCLOSE FILE *dump = sr_content_reader(wire);
    struct sr_ledger *ledger = dump ? sr_ledger_copy_of(dump, journal, &err) : NULL;
    if (!ledger)
        sr_wire_break(wire, err.text);
    return ledger;
}

/* Until the node says "go", it may have given up on us already, so only the journal is made. */
static int get_ready(struct reception *reception, int home, const char *name)
{
    struct sr_wire *wire = reception->wire;
    struct sr_pass *pass = &reception->pass;
    struct sr_error err;
    int fd = openat(home, name, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    FILE *journal = fd < 0 || sr_lock_whole_file(fd, F_WRLCK) < 0 ? NULL : fdopen(fd, "a");
    if (!journal) {
        sr_error_set(&err, "cannot make a file in \"%s\": %m", reception->plan.destination);
        sr_receiver_quit(reception->receiver, err.text);
    }
    reception->receiver->journal = fd;
    if (!(pass->ledger = receive_ledger(wire, journal)) ||
        !(pass->appends = receive_ledger(wire, NULL)) ||
        sr_manifest_receive(wire, &pass->changes) < 0)
        return -1;
    sr_mark_seen(pass);
    sr_wire_say(wire, "ready", NULL);
    return sr_wire_expect(wire, sr_wire_receive(wire), "go") ? 0 : -1;
}

static void hand_back(struct reception *reception, int result, const struct sr_error *err)
{
    struct stat status;
    int journal = reception->receiver->journal;
    const struct sr_message outcome = {
        "outcome",
        {result == 0, reception->pass.has_deferred, reception->totals.has_sent,
         reception->totals.has_replaced},
        err->text,
        result == 0 ? 0 : strlen(err->text),
    };
    sr_wire_send(reception->wire, &outcome);
    if (fstat(journal, &status) < 0 ||
        sr_content_send(reception->wire, journal, status.st_size) < 0)
        sr_receiver_quit(reception->receiver, "cannot read the journal back");
    sr_wire_say(reception->wire, "whole", NULL);
    require(reception, sr_wire_receive(reception->wire), "taken");
}

void sr_receive_pass(struct sr_receiver *receiver)
{
    struct sr_error err;
    SR_CLEANUP(reception_clear) struct reception reception = {receiver, .wire = receiver->wire};
    reception.pass = (struct sr_pass){.plan = &reception.plan,
                                      .totals = &reception.totals,
                                      .tree = -1,
                                      .destination = -1,
                                      .place_next = place_next};
    receive_plan(&reception);
    const char *journal = reception.names.items[2];
    SR_CLOSE int home = open(receiver->destination, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (get_ready(&reception, home, journal) < 0) {
        sr_journal_remove(home, journal);
        sr_receiver_quit(receiver, NULL);
    }
    reception.has_files_coming = true;
    int result = sr_pass_run(&reception.pass, &err);
    for (const struct sr_change *rest;
         reception.has_files_coming && (rest = next_file(&reception));)
        skip_file(&reception, rest);
    hand_back(&reception, result, &err);
    /* NFS would keep a file that is still open under another name. */
    receiver->journal = -1;
    sr_ledger_close(SR_TAKE(reception.pass.ledger));
    if (sr_journal_remove(home, journal) < 0)
        sr_receiver_quit(receiver, "cannot remove the journal");
    sr_wire_say(receiver->wire, "removed", NULL);
}
