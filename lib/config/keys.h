/* The tables of sections and keys. A new key is a field in config.h and a row in keys.c. */
#pragma once

#include "lib/config/config.h"
#include "lib/config/values.h"

struct sr_key {
    const char *name;
    size_t offset;
    const struct sr_value_type *type;
    const struct sr_form *form; /* of a text, or of each item of a list */
    const char *const *choices;
    int64_t minimum;
    int64_t maximum; /* of a number, or of a list's length */
    const char *fallback;
    bool required;
    bool is_prose; /* Azure is sent it as text, and "; " in it is no slip */
    bool on_node;  /* goes into custom data, so it must never be secret */
};

struct sr_section_kind {
    const char *name;
    const struct sr_key *keys;       /* ends with a row of zeroes */
    const struct sr_form *name_form; /* NULL if the section takes no name */
};

extern const struct sr_section_kind sr_cluster_kind, sr_azure_kind, sr_node_kind, sr_self_kind,
    sr_region_kind, sr_pool_kind, sr_mount_kind;

/* Walks all sections; NULL after the last. */
struct sr_section *sr_config_section_at(const struct sr_config *config, size_t index);

const struct sr_setting *sr_section_setting(const struct sr_section *section, const char *name);
