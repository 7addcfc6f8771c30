/* The list of a tree's changes, as the node has selected them, on its way to the receiver. */
#pragma once

#include "node/stage/changes.h"
#include "node/stream/wire.h"

void sr_manifest_send(struct sr_wire *wire, const struct sr_changes *changes);

/* Breaks the wire if anything is not a plain name in a directory that came before it. */
int sr_manifest_receive(struct sr_wire *wire, struct sr_changes *changes);

/* A change's attributes, if it has any, go in a message of their own. */
void sr_attributes_send(struct sr_wire *wire, const struct sr_change *change);
/* Takes such a message if one comes next, and returns the first of another kind. */
const struct sr_message *sr_attributes_receive(struct sr_wire *wire, struct sr_changes *changes);
