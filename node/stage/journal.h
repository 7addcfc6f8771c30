/* The receiver of a stream notes each step in a file at home before it takes it, as a pass on the
 * node does in the ledger. So the records outlive a cut, and either route can carry on. */
#pragma once

#include "node/stage/pass.h"

/* Remarks that the receiver makes: a line for the user, and a large file on its way. */
#define SR_NOTICE_REMARK "/notice/"
#define SR_SPOOL_REMARK "/spool"

/* Chooses a new journal's name, and notes it. The name lasts until sr_journal_end(). */
const char *sr_journal_begin(struct sr_pass *pass, struct sr_error *err);
/* Adds its records to the ledger, and passes its notices on. After a failure, the pass is over. */
int sr_journal_take(struct sr_pass *pass, FILE *records, struct sr_error *err);
int sr_journal_remove(int home, const char *name);
int sr_journal_end(struct sr_pass *pass, struct sr_error *err);

/* Does the last three through the mount, if an earlier pass did not get that far. */
int sr_journal_recover(struct sr_pass *pass, struct sr_error *err);

/* For the receiver: whether the node has read the journal, which on a home without locks it does
 * not wait to do. */
bool sr_journal_is_taken(int journal);
