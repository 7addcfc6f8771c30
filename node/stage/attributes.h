/* A file's ACLs and its extended attributes of the user's namespace, as one block of bytes that can
 * cross the stream. Paths are followed, so that they may lead through /proc/self/fd. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct sr_attributes {
    char *bytes; /* for each: the name and a NUL, the size in decimal and a NUL, the value */
    size_t length;
};

void sr_attributes_clear(struct sr_attributes *attributes);
int sr_attributes_copy(struct sr_attributes *to, const char *bytes, size_t length);

/* A file system without attributes has none. Returns -1 with errno set. */
int sr_attributes_read(const char *path, bool only_acl, struct sr_attributes *attributes);

/* Whether they are only what a new file inherits from a directory with these attributes. */
bool sr_attributes_are_inherited(const struct sr_attributes *attributes,
                                 const struct sr_attributes *directory);

/* Whether there is an ACL on who may use the file itself. */
bool sr_attributes_have_acl(const struct sr_attributes *attributes);
/* The mode that lets the owning group do no more without that ACL than with it. */
mode_t sr_mode_without_acl(const struct sr_attributes *attributes, mode_t mode);

/* Sets those that the file does not have already, and removes none. Tries all before it fails. */
int sr_attributes_write(const char *path, const struct sr_attributes *attributes);
