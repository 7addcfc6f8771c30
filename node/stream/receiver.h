/* The parts of sregion-receive. It runs as the user, so it can do nothing that the user cannot. */
#pragma once

#include "node/stream/wire.h"

struct sr_receiver {
    struct sr_wire *wire;
    char *destination;
    int journal; /* locked while we work, or -1 */
};

/* Says what is wrong with the wire and ends at once, as if killed: the node's next pass may have
 * begun, and nothing at home is ours to tidy any more. */
_Noreturn void sr_receiver_quit(struct sr_receiver *receiver, const char *problem);

/* Each serves one request. */
void sr_receive_pass(struct sr_receiver *receiver);
void sr_receive_files(struct sr_receiver *receiver);
void sr_receive_fetch(struct sr_receiver *receiver);
