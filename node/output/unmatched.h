/* A job on several nodes whose --stage-out matches none of its output. One node's tree says nothing
 * about that, so the script's node finds it out, and tells the others through the job's Comment. */
#pragma once

#include "node/output/occasion.h"
#include "node/run/run.h"

/* At the script's end, when no node has sent a file. */
int sr_declare_unmatched(const struct sr_run *run, struct sr_error *err);

/* Whether the globs may match on another node, so that this one can discard what they leave out. */
bool sr_may_match_elsewhere(const struct sr_run *run, enum sr_occasion occasion);
