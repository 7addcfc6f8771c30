/* Limits how many processes on this host do one thing at a time, whoever their users are. */
#pragma once

/* Takes one of `count` slots of that name, which is free again when the descriptor that this
 * returns is closed. Returns -1 if none is free. */
int sr_slot_take(const char *name, int count);
