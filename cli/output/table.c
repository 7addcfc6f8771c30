/* Lays out tables and wraps paragraphs for a terminal. Widths count UTF-8 characters, not bytes. */
#include "cli/output/table.h"

#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"
#include "lib/util/utf8.h"

enum { MOST_COLUMNS = 16, NARROWEST_LAST = 24, NOTE_INDENT = 4, DAY = 24 * 3600 };

struct layout {
    size_t count;
    size_t widths[MOST_COLUMNS];
    bool to_right[MOST_COLUMNS];
    char *headings[MOST_COLUMNS];
};

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += starts_character(*text);
    return width;
}

/* How many bytes the first `width` characters take. */
static int bytes_of(const char *text, size_t width)
{
    int length = 0;
    while (text[length] && (!starts_character(text[length]) || width-- > 0))
        length++;
    return length;
}

static size_t count_columns(const struct sr_table *table)
{
    size_t count = 1;
    for (const char *c = table->headings; *c; c++)
        count += *c == ' ';
    return count;
}

void sr_table_add(struct sr_table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SR_FREE char *text = sr_vformat(format, args);
    va_end(args);
    if (!text || sr_strv_take(&table->cells, sr_printable(*text ? text : "-")) < 0)
        table->out_of_memory = true;
}

void sr_table_add_time(struct sr_table *table, int64_t time)
{
    sr_table_add(table, "%s", time ? sr_local_time(time).text : "");
}

void sr_table_add_duration(struct sr_table *table, int64_t seconds)
{
    char clock[16] = "";
    struct tm parts;
    if (seconds >= 0)
        strftime(clock, sizeof(clock), "%T", gmtime_r(&(time_t){seconds % DAY}, &parts));
    if (seconds >= DAY)
        sr_table_add(table, "%" PRId64 "-%s", seconds / DAY, clock);
    else
        sr_table_add(table, "%s", clock);
}

void sr_table_note(struct sr_table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SR_FREE char *text = sr_vformat(format, args);
    va_end(args);
    size_t rows = table->cells.count / count_columns(table);
    while (!table->out_of_memory && table->notes.count + 1 < rows)
        table->out_of_memory = sr_strv_add(&table->notes, "") < 0;
    if (!text || sr_strv_take(&table->notes, sr_printable(text)) < 0)
        table->out_of_memory = true;
}

void sr_print_wrapped(FILE *out, const char *text, size_t column)
{
    size_t room = column < SR_TABLE_WIDTH ? SR_TABLE_WIDTH - column : 1;
    for (int fits; text[fits = bytes_of(text, room)];) {
        const char *blank = memrchr(text, ' ', fits + 1);
        int length = blank && blank > text ? (int)(blank - text) : fits;
        fprintf(out, "%.*s\n%*s", length, text, (int)column, "");
        text += length + (text[length] == ' ');
    }
    fprintf(out, "%s\n", text);
}

void sr_print_paragraph(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SR_FREE char *raw = sr_vformat(format, args);
    va_end(args);
    SR_FREE char *text = raw ? sr_printable(raw) : NULL;
    sr_print_wrapped(stdout, text ?: "(out of memory)", 0);
}

static void narrow_to_fit(struct layout *layout)
{
    size_t last = layout->count - 1;
    size_t needed = MIN(layout->widths[last], NARROWEST_LAST);
    for (size_t i = 0; i < last; i++)
        needed += layout->widths[i] + 1;
    for (; needed > SR_TABLE_WIDTH; needed--) {
        size_t widest = 0;
        for (size_t i = 1; i < last; i++)
            if (layout->widths[i] > layout->widths[widest])
                widest = i;
        layout->widths[widest]--;
    }
}

static void widen(struct layout *layout, const struct sr_strv *cells)
{
    for (size_t i = 0; i < layout->count; i++)
        for (size_t cell = i; cell < cells->count; cell += layout->count)
            layout->widths[i] = MAX(layout->widths[i], width_of(cells->items[cell]));
}

static int check_cells(const struct sr_table *table, struct sr_error *err)
{
    size_t columns = count_columns(table);
    if (table->out_of_memory)
        return sr_fail_memory(err);
    if (columns > MOST_COLUMNS || table->cells.count % columns)
        return sr_fail(err, "cannot print the table %s: its cells do not fill its rows",
                       table->headings);
    return 0;
}

/* The layout points into `headings`. */
static int lay_out_headings(const struct sr_table *table, struct sr_strv *headings,
                            struct layout *layout, struct sr_error *err)
{
    if (check_cells(table, err) < 0)
        return -1;
    if (sr_strv_split(headings, table->headings, ' ') < 0)
        return sr_fail_memory(err);
    *layout = (struct layout){.count = headings->count};
    for (size_t i = 0; i < layout->count; i++) {
        layout->to_right[i] = headings->items[i][0] == '>';
        layout->headings[i] = headings->items[i] + layout->to_right[i];
        layout->widths[i] = width_of(layout->headings[i]);
    }
    return 0;
}

static void print_row(FILE *out, const struct layout *layout, char *const *cells)
{
    size_t column = 0;
    for (size_t i = 0; i < layout->count; i++) {
        size_t width = layout->widths[i];
        int padding = (int)width - (int)width_of(cells[i]);
        int before = layout->to_right[i] ? padding : 0;
        if (i + 1 == layout->count) {
            fprintf(out, "%*s", before, "");
            sr_print_wrapped(out, cells[i], column);
        } else if (padding < 0) {
            fprintf(out, "%.*s+ ", bytes_of(cells[i], width - 1), cells[i]);
        } else {
            fprintf(out, "%*s%s%*s ", before, "", cells[i], padding - before, "");
        }
        column += width + 1;
    }
}

static void print_rows(FILE *out, const struct layout *layout, const struct sr_table *table)
{
    for (size_t row = 0; row * layout->count < table->cells.count; row++) {
        print_row(out, layout, table->cells.items + row * layout->count);
        if (row < table->notes.count && *table->notes.items[row]) {
            fprintf(out, "%*s", NOTE_INDENT, "");
            sr_print_wrapped(out, table->notes.items[row], NOTE_INDENT);
        }
    }
}

int sr_table_print(const struct sr_table *table, FILE *out, struct sr_error *err)
{
    SR_STRV struct sr_strv headings = {0};
    struct layout layout;
    if (lay_out_headings(table, &headings, &layout, err) < 0)
        return -1;
    widen(&layout, &table->cells);
    narrow_to_fit(&layout);
    print_row(out, &layout, layout.headings);
    print_rows(out, &layout, table);
    return 0;
}

int sr_table_stream(const struct sr_table_source *source, FILE *out, struct sr_error *err)
{
    SR_STRV struct sr_strv headings = {0};
    struct layout layout;
    if (lay_out_headings(&(struct sr_table){.headings = source->headings}, &headings, &layout,
                         err) < 0)
        return -1;
    for (int prints = 0; prints <= 1; prints++) {
        if (prints) {
            narrow_to_fit(&layout);
            print_row(out, &layout, layout.headings);
        }
        for (size_t row = 0; row < source->count; row++) {
            SR_TABLE struct sr_table table = {.headings = source->headings};
            source->add_row(&table, row, source->context);
            if (check_cells(&table, err) < 0)
                return -1;
            if (prints)
                print_rows(out, &layout, &table);
            else
                widen(&layout, &table.cells);
        }
    }
    return 0;
}

void sr_table_clear(struct sr_table *table)
{
    sr_strv_clear(&table->cells);
    sr_strv_clear(&table->notes);
}

int sr_print_json(const cJSON *json, struct sr_error *err)
{
    SR_FREE char *text = json ? cJSON_Print(json) : NULL;
    if (!text)
        return sr_fail_memory(err);
    return puts(sr_utf8_fix(text)) == EOF ? sr_fail(err, "cannot write the output: %m") : 0;
}

/* cJSON indents an item of a member by two levels, and no string of its has a line break. */
static int print_item(const cJSON *item, bool is_first)
{
    SR_FREE char *text = item ? sr_utf8_fix(cJSON_Print(item)) : NULL;
    if (!text)
        return -1;
    fputs(is_first ? "" : ", ", stdout);
    for (char *rest = text; rest;) {
        fputs(strsep(&rest, "\n"), stdout);
        fputs(rest ? "\n\t\t" : "", stdout);
    }
    return 0;
}

int sr_print_json_with_list(const cJSON *json, size_t count, sr_json_item *item,
                            const void *context, struct sr_error *err)
{
    SR_FREE char *text = json ? sr_utf8_fix(cJSON_Print(json)) : NULL;
    const char *end = text ? strrchr(text, ']') : NULL;
    if (!end)
        return sr_fail_memory(err);
    fwrite(text, 1, end - text, stdout);
    for (size_t i = 0; i < count && !ferror(stdout); i++) {
        SR_JSON cJSON *next = item(i, context);
        if (print_item(next, i == 0) < 0)
            return sr_fail_memory(err);
    }
    return puts(end) == EOF || ferror(stdout) ? sr_fail(err, "cannot write the output: %m") : 0;
}
