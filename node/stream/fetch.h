/* --stage-in by the stream route: the receiver walks a directory, and the node makes the copies. */
#pragma once

#include "node/stage/stage_in.h"
#include "node/stream/link.h"

/* Like sr_stage_in(), which also copies whatever the stream does not bring. */
int sr_stream_stage_in(struct sr_route *route, const struct sr_stage_in_plan *plan,
                       struct sr_error *err);
