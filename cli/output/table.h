/* How reports are printed: tables in Slurm's habits that fit 100 columns, or JSON. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"
#include "lib/util/json.h"
#include "lib/util/strv.h"

enum { SR_TABLE_WIDTH = 100 };

/* Start with {.headings = "POOL REGION >NODES REASON"}; a > puts a column's cells to the right.
 * Columns are as wide as their cells. The last one goes on over further lines, and if that is not
 * enough, the widest are cut and end in +, as in sacct. */
struct sr_table {
    const char *headings;
    struct sr_strv cells;
    struct sr_strv notes; /* one for each row, up to the last that has one */
    bool out_of_memory;
};

#define SR_TABLE SR_CLEANUP(sr_table_clear)

/* Adds the next cell, row by row. An empty one shows as -, and control characters as \xNN.
 * sr_table_print() reports a lack of memory. */
void sr_table_add(struct sr_table *table, const char *format, ...) SR_PRINTF(2);
/* Local time as Slurm prints it; - for 0. */
void sr_table_add_time(struct sr_table *table, int64_t time);
/* [D-]HH:MM:SS; - if negative. */
void sr_table_add_duration(struct sr_table *table, int64_t seconds);
/* Text to go, indented, under the row that was just completed. One for a row. */
void sr_table_note(struct sr_table *table, const char *format, ...) SR_PRINTF(2);

int sr_table_print(const struct sr_table *table, FILE *out, struct sr_error *err);
void sr_table_clear(struct sr_table *table);

/* For a table that is too long to keep. Each row is made twice, first for its widths. */
struct sr_table_source {
    const char *headings;
    size_t count;
    void (*add_row)(struct sr_table *table, size_t row, const void *context);
    const void *context;
};

int sr_table_stream(const struct sr_table_source *source, FILE *out, struct sr_error *err);

/* Prints text that starts at `column`, broken into lines that start there too, and a newline. */
void sr_print_wrapped(FILE *out, const char *text, size_t column);

/* The same to standard output from its first column, with control characters as \xNN. */
void sr_print_paragraph(const char *format, ...) SR_PRINTF(1);

/* To standard output. NULL stands for a lack of memory. */
int sr_print_json(const cJSON *json, struct sr_error *err);

/* The same for an object whose last member is an empty array. Its items are made and printed one
 * at a time. */
typedef cJSON *sr_json_item(size_t index, const void *context);
int sr_print_json_with_list(const cJSON *json, size_t count, sr_json_item *item,
                            const void *context, struct sr_error *err);
