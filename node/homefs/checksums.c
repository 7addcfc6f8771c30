/* An extent's checksum is a sum of its words, each weighted by its offset. So writes can be added
 * in any pieces, extents can be joined, and what is overwritten can be taken out again. */
#include "node/homefs/checksums.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "node/homefs/attempt.h"
#include "node/homefs/home.h"
#include "node/homefs/spans.h"

enum { WORD = sizeof(uint64_t), SPANS_AHEAD = 64, LONG_SPAN = 16 << 20 };

/* Too much to read for a file that last changed with our own attempt. Refusals come each second. */
#define MOST_IN_A_TRY (INT64_C(16) << 20)
#define MOST_AFTER_A_KILL (INT64_C(4) << 30)

static sr_sum term_of(int64_t offset, const char *data, size_t length)
{
    uint64_t word = 0, mixed = ((uint64_t)offset / WORD + 1) * UINT64_C(0x9e3779b97f4a7c15);
    memcpy((char *)&word + (length < WORD ? offset % WORD : 0), data, length);
    return (sr_sum)word * ((mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93) | 1);
}

static sr_sum sum_of(int64_t offset, const char *data, int64_t length)
{
    int64_t done = MIN(length, (WORD - offset % WORD) % WORD);
    sr_sum sum = term_of(offset, data, done);
    for (; length - done >= WORD; done += WORD)
        sum += term_of(offset + done, data + done, WORD);
    return sum + term_of(offset + done, data + done, length - done);
}

static void add(struct sr_checksums *sums, int sign, int64_t offset, const char *data,
                int64_t length)
{
    for (size_t i = 0; i < SR_MOST_EXTENTS; i++) {
        struct sr_extent *extent = &sums->extents[i];
        int64_t from = MAX(offset, extent->from), to = MIN(offset + length, extent->to);
        if (from < to)
            extent->sum += sign * sum_of(from, data + (from - offset), to - from);
    }
}

/* Zeros add nothing. Returns whether any of the span is left. */
static bool skip_hole(int fd, struct sr_span *span)
{
    off_t data = span->to - span->from > LONG_SPAN ? lseek(fd, span->from, SEEK_DATA) : span->from;
    span->from = data < 0 && errno == ENXIO ? span->to : MAX(span->from, data);
    return span->from < span->to;
}

/* Adds or subtracts what the batch's file has in those spans. */
static int add_from_home(struct sr_checksums *sums, int sign, const struct sr_batch *batch,
                         const struct sr_spans *spans)
{
    if (spans->is_incomplete || !spans->count)
        return spans->is_incomplete ? -ENOMEM : 0;
    SR_CLOSE int fd = sr_reopen_despite_mode(batch->fd, O_RDONLY);
    SR_FREE char *data = malloc(SR_MAX_WRITE);
    if (fd < 0 || !data)
        return fd < 0 ? fd : -ENOMEM;
    for (size_t i = 0, asked = 0; i < spans->count; i++) {
        struct sr_span span = spans->items[i];
        /* Each would otherwise take a round trip of its own. */
        for (; asked < MIN(i + SPANS_AHEAD, spans->count); asked++) {
            const struct sr_span *next = &spans->items[asked];
            posix_fadvise(fd, next->from, MIN(next->to - next->from, SR_MAX_WRITE),
                          POSIX_FADV_WILLNEED);
        }
        for (ssize_t got = 1, done = 0; got > 0 && span.from < span.to; span.from += got) {
            if (done++ % (LONG_SPAN / SR_MAX_WRITE) == 0 && !skip_hole(fd, &span))
                break;
            if ((got = pread(fd, data, MIN(span.to - span.from, SR_MAX_WRITE), span.from)) < 0)
                return -errno;
            add(sums, sign, span.from, data, got);
            sr_status->progress++;
        }
    }
    return 0;
}

static struct sr_spans spans_of(const struct sr_checksums *sums)
{
    struct sr_spans spans = {0};
    for (size_t i = 0; i < SR_MOST_EXTENTS; i++)
        sr_spans_add(&spans, sums->extents[i].from, sums->extents[i].to);
    return spans;
}

static struct sr_spans written_by(const struct sr_file_change *changes, size_t count)
{
    struct sr_spans spans = {0};
    for (size_t i = 0; i < count; i++)
        if (changes[i].kind == SR_WRITE)
            sr_spans_add(&spans, changes[i].offset, changes[i].offset + changes[i].length);
    sr_spans_sort(&spans);
    return spans;
}

static int64_t lowest_cut(const struct sr_file_change *changes, size_t count)
{
    int64_t size = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (changes[i].kind == SR_RESIZE)
            size = MIN(size, changes[i].size);
    return size;
}

static struct sr_spans changed_by(const struct sr_file_change *changes, size_t count)
{
    struct sr_spans spans = written_by(changes, count);
    sr_spans_add(&spans, lowest_cut(changes, count), INT64_MAX);
    sr_spans_sort(&spans);
    return spans;
}

/* What the slot's checksums leave out. A batch is at least as long as the attempt before it. */
static struct sr_spans attempted(const struct sr_batch *batch)
{
    SR_LOCKED;
    return written_by(batch->changes, MIN(sr_attempt_length(batch), batch->count));
}

static int leave_out(struct sr_checksums *sums, const struct sr_batch *batch, int64_t cut)
{
    for (size_t i = 0; i < SR_MOST_EXTENTS; i++)
        if (sums->extents[i].from >= cut)
            sums->extents[i] = (struct sr_extent){0};
    SR_SPANS struct sr_spans sent = spans_of(sums), left_out = attempted(batch);
    SR_SPANS struct sr_spans changed = changed_by(batch->changes, batch->count);
    SR_SPANS struct sr_spans summed = sr_spans_without(&sent, &left_out);
    SR_SPANS struct sr_spans old = sr_spans_within(&changed, &summed);
    int result = add_from_home(sums, -1, batch, &old);
    for (size_t i = 0; i < SR_MOST_EXTENTS; i++)
        sums->extents[i].to = MIN(sums->extents[i].to, cut);
    return result;
}

static int extend(struct sr_checksums *sums, const struct sr_spans *written, int64_t size)
{
    struct sr_checksums wider = {0};
    SR_SPANS struct sr_spans all = spans_of(sums);
    for (size_t i = 0; i < written->count; i++)
        sr_spans_add(&all, written->items[i].from, MIN(written->items[i].to, size));
    sr_spans_sort(&all);
    sr_spans_limit(&all, SR_MOST_EXTENTS);
    for (size_t i = 0; i < all.count; i++) {
        struct sr_extent *extent = &wider.extents[i];
        *extent = (struct sr_extent){all.items[i].from, .to = all.items[i].to};
        for (size_t old = 0; old < SR_MOST_EXTENTS; old++)
            if (sums->extents[old].from >= extent->from && sums->extents[old].from < extent->to)
                extent->sum += sums->extents[old].sum;
    }
    *sums = wider;
    return all.is_incomplete || written->is_incomplete ? -ENOMEM : 0;
}

/* Nothing is summed for a file's last batch, which for most files is the only one. */
static bool needs_sums(const struct sr_batch *batch)
{
    const struct sr_spooled *file = batch->file;
    SR_LOCKED;
    bool goes_on = file->handles || file->changes.count - file->first_unsent > batch->count;
    if (!goes_on && file->inode)
        file->inode->lacks_checksums = true;
    return goes_on && *batch->path;
}

static bool keeps_each_byte(const struct sr_file_change *changes, size_t count,
                            const struct sr_spans *written)
{
    int64_t bytes = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        if (changes[i].kind == SR_RESIZE && changes[i].size < end)
            return false;
        if (changes[i].kind == SR_WRITE) {
            bytes += changes[i].length;
            end = MAX(end, changes[i].offset + changes[i].length);
        }
    }
    return bytes == sr_spans_bytes(written);
}

/* Without a name, the file can have no second version. And some homes then cannot open it again. */
static int give_up_if_nameless(struct sr_batch *batch, int result)
{
    if (result != -ENOENT)
        return result;
    batch->checksums = batch->file->slot.checksums = (struct sr_checksums){0};
    batch->summing = SR_SUM_NOTHING;
    return 0;
}

int sr_checksums_begin(struct sr_batch *batch)
{
    struct sr_slot *slot = &batch->file->slot;
    const struct sr_file_change *changes = batch->changes + batch->first;
    size_t count = batch->count - batch->first;
    bool starts_anew = changes->kind == SR_REWRITE || slot->size == 0 || !*batch->path;
    struct sr_checksums before = starts_anew ? (struct sr_checksums){0} : slot->checksums;
    int result = leave_out(&before, batch, lowest_cut(changes, count));
    if (result < 0)
        return give_up_if_nameless(batch, result);
    if (needs_sums(batch)) {
        SR_SPANS struct sr_spans written = written_by(changes, count);
        batch->summing = keeps_each_byte(changes, count, &written) ? SR_SUM_WRITES : SR_SUM_AT_HOME;
        batch->checksums = before;
        result = extend(&batch->checksums, &written, changes[count - 1].size);
    }
    if (result == 0)
        slot->checksums = before;
    return result;
}

void sr_checksums_add(struct sr_batch *batch, int64_t offset, const char *data, size_t length)
{
    if (batch->summing == SR_SUM_WRITES)
        add(&batch->checksums, 1, offset, data, (int64_t)length);
}

int sr_checksums_end(struct sr_batch *batch)
{
    if (batch->summing != SR_SUM_AT_HOME)
        return 0;
    SR_SPANS struct sr_spans written =
        written_by(batch->changes + batch->first, batch->count - batch->first);
    return give_up_if_nameless(batch, add_from_home(&batch->checksums, 1, batch, &written));
}

struct sr_checksums sr_checksums_of(const char *data, size_t length)
{
    return (struct sr_checksums){{{0, (int64_t)length, sum_of(0, data, (int64_t)length)}}};
}

/* Later batches count too: once this one is sent, the file is as we left it. What an unfinished
 * attempt was to cut off has no checksums any more, and may still be there. */
static struct sr_spans still_to_change(const struct sr_batch *batch)
{
    const struct sr_spooled *file = batch->file;
    size_t count = 0;
    SR_LOCKED;
    const struct sr_file_change *changes = file->changes.items + file->first_unsent;
    while (count < file->changes.count - file->first_unsent && changes[count].kind != SR_REWRITE)
        count++;
    SR_SPANS struct sr_spans all = changed_by(changes, count);
    SR_SPANS struct sr_spans tried = changed_by(changes, sr_attempt_length(batch));
    return sr_spans_without(&all, &tried);
}

static struct sr_spans holes_to_change(const struct sr_batch *batch, const struct sr_spans *sent,
                                       int64_t end)
{
    const struct sr_spans file = {&(struct sr_span){0, end}, .count = end > 0};
    SR_SPANS struct sr_spans holes = sr_spans_without(&file, sent);
    SR_SPANS struct sr_spans changed = still_to_change(batch);
    return sr_spans_within(&changed, &holes);
}

static int is_blank(const struct sr_batch *batch, const struct sr_spans *spans)
{
    struct sr_checksums found = {{{.to = INT64_MAX}}};
    return add_from_home(&found, 1, batch, spans) ?: found.extents->sum == 0;
}

static int extents_match(const struct sr_batch *batch, const struct sr_spans *summed)
{
    struct sr_checksums difference = batch->file->slot.checksums;
    int result = add_from_home(&difference, -1, batch, summed);
    for (size_t i = 0; result == 0 && i < SR_MOST_EXTENTS; i++)
        if (difference.extents[i].sum)
            return 0;
    return result ?: 1;
}

int sr_checksums_match(const struct sr_batch *batch, const struct stat *status, int64_t end)
{
    const struct sr_slot *slot = &batch->file->slot;
    SR_SPANS struct sr_spans sent = spans_of(&slot->checksums), left_out = attempted(batch);
    SR_SPANS struct sr_spans summed = sr_spans_without(&sent, &left_out);
    SR_SPANS struct sr_spans holes = holes_to_change(batch, &sent, MIN(end, status->st_size));
    int64_t bytes = sr_spans_bytes(&summed) + sr_spans_bytes(&holes);
    if (sr_changed_with_attempt(batch, status) &&
        bytes > (slot->refused ? MOST_IN_A_TRY : MOST_AFTER_A_KILL))
        return 1;
    int result = is_blank(batch, &holes);
    if (result == 1)
        result = extents_match(batch, &summed);
    /* A file that the user may not read is another's, and one that has no name is nobody's. */
    return result == -EACCES || result == -EPERM || result == -ENOENT ? 0
                                                                      : sr_retry_if_stale(result);
}
