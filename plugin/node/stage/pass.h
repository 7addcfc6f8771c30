/* One pass of a delivery, as its parts share it. They all run as the user, and their paths at
 * home start from `home`. */
#pragma once

#include "plugin/node/stage/changes.h"
#include "plugin/node/stage/deliver.h"
#include "plugin/node/stage/ledger.h"

struct sr_pass {
    const struct sr_delivery_plan *plan;
    struct sr_delivery_totals *totals;
    int tree;
    int home;
    struct sr_changes changes;
    struct sr_ledger *ledger;
    struct sr_ledger *appends;
    struct sr_strv untouched; /* directories at home that only our own renames have changed */
    bool has_deferred;        /* something waits for a later pass */
    bool keeps_deleted;       /* what the job deleted may be the only copy of what it renamed */
};

/* home.c */
void sr_notice(const struct sr_pass *pass, const char *format, ...) SR_PRINTF(2);
int sr_home_stat(const struct sr_pass *pass, const char *path, struct stat *status);
bool sr_changed_at_home(const struct sr_pass *pass, const char *path, const struct stat *status);
/* The entry for a change, which it may have from before a rename. */
struct sr_entry *sr_entry_of(const struct sr_pass *pass, const struct sr_change *change);
/* Fails with EEXIST rather than replace anything. */
int sr_home_move(const struct sr_pass *pass, const char *from, const char *to);
/* Moves `from` to a free name like PATH.sregion-JOB-SUFFIX, and returns that. */
char *sr_home_move_beside(const struct sr_pass *pass, const char *from, const char *path,
                          const char *suffix);
/* A hidden name in the directory of `path` that no other job or node uses. */
char *sr_home_temporary(const struct sr_pass *pass, const char *path, const char *suffix);

/* select.c: fills in the changes' is_selected, is_pending and is_marker. */
void sr_select_changes(struct sr_pass *pass);

/* version.c: the job's version of a file or link, as bytes at home. */
char *sr_write_version(const struct sr_pass *pass, const struct sr_change *change, int local,
                       const char *target);
bool sr_is_same_version(const struct sr_pass *pass, const struct sr_change *change, int local,
                        const char *path, const struct stat *status);
mode_t sr_version_mode(const struct sr_change *change);

/* files.c */
int sr_place_file(struct sr_pass *pass, struct sr_change *change, struct sr_error *err);

/* merge.c: returns 1 if the file is not one to merge. */
int sr_merge_appends(struct sr_pass *pass, const struct sr_change *change, int local,
                     struct sr_error *err);

/* directories.c */
int sr_enter_directory(struct sr_pass *pass, struct sr_change *change, struct sr_error *err);
int sr_leave_directory(struct sr_pass *pass, const struct sr_change *change, bool is_complete,
                       struct sr_error *err);

/* renames.c: first all sources are set aside, since one may be another's new name. */
int sr_park_renamed(struct sr_pass *pass, struct sr_error *err);
/* The name that it was parked under; the directory may have left it since. */
char *sr_parked_name(const struct sr_pass *pass, const struct sr_change *change);

/* deletions.c */
/* Removes what was there when the job began. Returns 1 if something newer had to stay. */
int sr_remove_old(struct sr_pass *pass, const char *path, const char *home_path, bool tell,
                  struct sr_error *err);
int sr_apply_deletions(struct sr_pass *pass, struct sr_error *err);
bool sr_has_withdrawn_files(const struct sr_pass *pass);
