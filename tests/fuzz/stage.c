/* A job's ledger, and the journal that a receiver leaves at home. Tabs stand for their NULs. */
#include "node/fs/path.h"
#include "node/stage/ledger.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/stage_world.h"
#include "tests/fuzz/target.h"

static char *dump_of(const struct sr_ledger *ledger)
{
    char *text = NULL;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    CHECK(file && sr_ledger_dump(ledger, file) == 0 && fclose(file) == 0);
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = '\t';
    return text;
}

static char *dump_after_saving(const struct sr_entry *entry)
{
    struct sr_error err;
    SR_LEDGER struct sr_ledger *ledger = sr_ledger_open(scratch, "files", entry != NULL, &err);
    CHECK(ledger && (!entry || sr_ledger_save(ledger, entry, &err) == 0));
    return dump_of(ledger);
}

static void check_foreign_paths(char *text, size_t length)
{
    struct sr_error err;
    SR_FCLOSE FILE *file = length ? fmemopen(text, length, "r") : NULL;
    SR_LEDGER struct sr_ledger *ledger = file ? sr_ledger_copy_of(file, NULL, &err) : NULL;
    const struct sr_entry *entry;
    for (size_t i = 0; ledger && (entry = sr_ledger_at(ledger, i)); i++) {
        bool is_file = entry->kind != SR_ENTRY_REMARK && entry->kind != SR_ENTRY_FORGOTTEN;
        CHECK(!is_file || sr_path_is_inside(entry->path));
        CHECK(!entry->home_path || sr_path_is_inside(entry->home_path));
    }
}

/* Whatever the file holds, a record that is added is read back, and the rest as before. */
void fuzz_ledger(char *text, size_t length)
{
    tabs_to_nuls(text, length);
    scratch_write("files.ledger", text, length);
    SR_FREE char *written = dump_after_saving(&(struct sr_entry){"last", .kind = SR_ENTRY_FILE});
    SR_FREE char *read = dump_after_saving(NULL);
    CHECK_SAME(written, read);
    check_foreign_paths(text, length);
}

/* The journal is the user's to change, and root reads it. */
void fuzz_journal(char *text, size_t length)
{
    struct sr_error err;
    WORLD struct world world;
    world_begin(&world);
    tabs_to_nuls(text, length);
    scratch_write("home/journal", text, length);
    CHECK(chown(scratch_path("home/journal"), USER, USER) == 0);
    struct sr_ledger *ledger = sr_ledger_open(world.plan.state_dir, SR_FILES_LEDGER, true, &err);
    const struct sr_entry remark = {"/journal", "journal", .kind = SR_ENTRY_REMARK};
    CHECK(ledger && sr_ledger_save(ledger, &remark, &err) == 0);
    sr_ledger_close(ledger);
    world.plan.is_overlay = length % 2;
    sr_deliver(&world.plan, &world.totals, &err);
}
