/* A record is a series of uses, each a letter, a path below the root, and a NUL. The file "last"
 * has the roots' own paths in the same way, without the letter. */
#include "node/homefs/software_record.h"

#include <fcntl.h>
#include <inttypes.h>

#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/hash.h"
#include "lib/util/text.h"
#include "node/homefs/software_copies.h"
#include "node/homefs/software_known.h"
#include "node/homefs/software_roots.h"
#include "node/homefs/status.h"

#define LAST_FILE "last"

enum {
    MOST_BYTES = 2 << 20,
    SHORT_BYTES = 512,
    MOST_ROOTS = 1000,
    SAVE_MS = 2000,
    WAITS_BEFORE_REPEAT = 8, /* one late import is no reason to check all that came before */
};

struct record {
    char *data;
    size_t length;
};

struct root {
    char *path;
    char *file;
    struct record own, earlier;
    struct sr_name_set uses;
    size_t saved_length;
    uint64_t round; /* of the waits */
    int waits;
    struct root *next;
};

static struct root *roots;
static int root_count;

static struct record load(const char *name)
{
    struct record record = {0};
    SR_CLOSE int fd = openat(SR_SOFTWARE_FD, name, O_RDONLY);
    if (fd < 0 || !(record.data = sr_file_read_fd(fd, MOST_BYTES, &record.length)))
        record.length = 0;
    return record;
}

static void add(struct record *record, const char *text)
{
    size_t size = strlen(text) + 1;
    char *grown =
        record->length + size < MOST_BYTES ? realloc(record->data, record->length + size) : NULL;
    if (!grown)
        return;
    memcpy(grown + record->length, text, size);
    *record = (struct record){grown, record->length + size};
}

static void save_forever(void *unused)
{
    (void)unused;
    for (;;) {
        sr_sleep_ms(SAVE_MS);
        sr_record_save(false);
    }
}

static struct root *root_at(const struct sr_inode *top)
{
    SR_FREE char *path = sr_inode_path(top, &sr_root_inode);
    struct root *root = roots;
    while (root && !sr_equal(root->path, path))
        root = root->next;
    if (root || !path || root_count == MOST_ROOTS)
        return root;
    SR_FREE char *file = sr_format("record-%" PRIx64, sr_hash(path));
    if (!file || !(root = malloc(sizeof(*root))))
        return NULL;
    *root = (struct root){SR_TAKE(path), file, .earlier = load(file), .next = roots};
    file = NULL;
    if (root_count++ == 0)
        sr_start_thread(save_forever, NULL);
    return roots = root;
}

static bool knows_less_than_earlier(const struct root *root)
{
    return root->own.length <= root->earlier.length / 2;
}

/* Listings go first, since they bring statuses with them. A short record, as of an environment's
 * bin, must not wait behind that of its libraries. */
static void replay(struct sr_inode *top, struct root *root)
{
    const struct record *record = knows_less_than_earlier(root) ? &root->earlier : &root->own;
    bool goes_first = record->length <= SHORT_BYTES;
    /* What goes first is queued from the back. */
    for (int pass = 0, listings = !goes_first; pass < 2; pass++, listings = !listings)
        for (size_t at = 0; at < record->length; at += strlen(record->data + at) + 1)
            if (record->data[at] && (record->data[at] == SR_USE_LISTING) == listings)
                sr_ahead_prepare(top, record->data + at + 1, (enum sr_use)record->data[at],
                                 goes_first);
    root->round = sr_round_number();
    root->waits = WAITS_BEFORE_REPEAT;
}

static void replay_once(struct sr_inode *top)
{
    struct root *root = root_at(top);
    if (root && !root->round)
        replay(top, root);
}

void sr_record_start(void)
{
    struct record last = load(LAST_FILE);
    SR_LOCKED;
    for (size_t at = 0; at < last.length; at += strlen(last.data + at) + 1)
        sr_ahead_find(last.data + at, replay_once);
    free(last.data);
}

void sr_record_use(struct sr_inode *inode, enum sr_use use)
{
    static const char kinds[] = {SR_USE_STATUS, SR_USE_LISTING, SR_USE_CONTENT, SR_USE_EXEC, 0};
    unsigned bit = 1U << (strchr(kinds, use) - kinds);
    if (!inode->known || inode->known->recorded & bit)
        return;
    inode->known->recorded |= bit;
    const struct sr_inode *top = sr_software_root(inode);
    struct root *root = root_at(top);
    SR_FREE char *path = root ? sr_inode_path(inode, top) : NULL;
    SR_FREE char *text = path ? sr_format("%c%s", use, path) : NULL;
    if (!text || root->own.length >= MOST_BYTES / 2 || sr_name_set_may_have(&root->uses, text))
        return;
    sr_name_set_add(&root->uses, text);
    add(&root->own, text);
}

bool sr_record_note_wait(struct sr_inode *inode)
{
    struct sr_inode *top = sr_software_root(inode);
    struct root *root = root_at(top);
    if (!root)
        return false;
    if (root->round != sr_round_number())
        root->waits = knows_less_than_earlier(root) || !root->round ? WAITS_BEFORE_REPEAT - 1 : 0;
    root->round = sr_round_number();
    if (++root->waits == WAITS_BEFORE_REPEAT)
        replay(top, root);
    return root->waits < WAITS_BEFORE_REPEAT || sr_ahead_is_preparing();
}

/* Roots are never freed, and new ones come at the front. */
void sr_record_save(bool is_final)
{
    static pthread_mutex_t saving = PTHREAD_MUTEX_INITIALIZER;
    struct record last = {0};
    bool has_new_root = false;
    if (!sr_home.software_limit)
        return;
    SR_HOLDING(&saving);
    pthread_mutex_lock(&sr_homefs_lock);
    for (struct root *root = roots; root; root = root->next) {
        size_t length = root->own.length;
        if (length)
            add(&last, root->path);
        /* A job that is just starting must not spoil the record for those that start beside it. */
        bool is_due = length > root->saved_length && (is_final || length >= root->earlier.length);
        SR_FREE char *copy = is_due ? malloc(length) : NULL;
        if (!copy)
            continue;
        memcpy(copy, root->own.data, length);
        has_new_root |= root->saved_length == 0;
        root->saved_length = length;
        pthread_mutex_unlock(&sr_homefs_lock);
        sr_copies_save(root->file, copy, length);
        pthread_mutex_lock(&sr_homefs_lock);
    }
    bool has_roots = roots;
    pthread_mutex_unlock(&sr_homefs_lock);
    if (has_new_root || (is_final && has_roots))
        sr_copies_save(LAST_FILE, last.data, last.length);
    free(last.data);
}
