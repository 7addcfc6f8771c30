/* Encodes each change of a tree as one message, and checks each on arrival. */
#include "node/stream/manifest.h"

#include <stddef.h>

#include "lib/util/text.h"
#include "node/fs/path.h"

enum { PARENT = SR_STATUS_NUMBERS, KIND, FLAGS };
enum { NAME, LINK_TARGET, ORIGIN };

static const size_t flag_places[] = {
    offsetof(struct sr_change, is_renamed),   offsetof(struct sr_change, is_opaque),
    offsetof(struct sr_change, is_copied_up), offsetof(struct sr_change, is_too_deep),
    offsetof(struct sr_change, is_selected),  offsetof(struct sr_change, is_pending),
    offsetof(struct sr_change, is_marker),    offsetof(struct sr_change, is_swapped),
};

static bool *flag_of(struct sr_change *change, size_t bit)
{
    return (bool *)((char *)change + flag_places[bit]);
}

void sr_attributes_send(struct sr_wire *wire, const struct sr_change *change)
{
    const struct sr_attributes *own = &change->attributes;
    if (own->length)
        sr_wire_send(wire, &(struct sr_message){"attributes",
                                                {change->index, change->has_only_inherited},
                                                own->bytes,
                                                own->length});
}

const struct sr_message *sr_attributes_receive(struct sr_wire *wire, struct sr_changes *changes)
{
    const struct sr_message *message = sr_wire_receive(wire);
    if (!sr_equal(message->verb, "attributes"))
        return message;
    uint64_t index = message->numbers[0];
    if (index >= changes->count ||
        sr_attributes_copy(&changes->items[index]->attributes, message->body, message->length) < 0)
        sr_wire_break(wire, NULL);
    else
        changes->items[index]->has_only_inherited = message->numbers[1];
    return sr_wire_receive(wire);
}

void sr_manifest_send(struct sr_wire *wire, const struct sr_changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        struct sr_change *change = changes->items[i];
        struct sr_message message = sr_status_message("change", &change->status);
        message.numbers[PARENT] = change->parent ? change->parent->index : 0;
        message.numbers[KIND] = change->kind;
        for (size_t bit = 0; bit < SR_COUNT(flag_places); bit++)
            message.numbers[FLAGS] |= *flag_of(change, bit) << bit;
        const char *texts[] = {sr_path_name(change->path),
                               change->link_target ? change->link_target : "", change->origin,
                               NULL};
        sr_wire_send_texts(wire, message, texts);
        sr_attributes_send(wire, change);
    }
    sr_wire_say(wire, "whole", NULL);
}

static bool is_well_formed(const struct sr_message *message, const struct sr_changes *changes)
{
    const char *name = sr_message_text(message, NAME);
    const char *origin = sr_message_text(message, ORIGIN);
    uint64_t parent = message->numbers[PARENT], kind = message->numbers[KIND];
    if (changes->count == 0)
        return sr_equal(name, ".") && kind == SR_CHANGE_DIRECTORY && !*origin;
    return sr_path_is_name(name) && (!*origin || sr_path_is_inside(origin)) &&
           kind <= SR_CHANGE_SPECIAL && parent < changes->count &&
           changes->items[parent]->kind == SR_CHANGE_DIRECTORY;
}

static int add_change(const struct sr_message *message, struct sr_changes *changes)
{
    const struct stat status = sr_message_status(message);
    const char *origin = sr_message_text(message, ORIGIN);
    struct sr_change *parent = changes->count ? changes->items[message->numbers[PARENT]] : NULL;
    struct sr_change *change =
        sr_changes_add(changes, parent, sr_message_text(message, NAME), &status);
    if (!change)
        return -1;
    change->kind = message->numbers[KIND];
    for (size_t bit = 0; bit < SR_COUNT(flag_places); bit++)
        *flag_of(change, bit) = (message->numbers[FLAGS] >> bit) & 1;
    free(SR_TAKE(change->origin));
    if (*origin && !(change->origin = strdup(origin)))
        return -1;
    change->is_renamed &= change->origin != NULL;
    if (change->kind == SR_CHANGE_LINK)
        return (change->link_target = strdup(sr_message_text(message, LINK_TARGET))) ? 0 : -1;
    return 0;
}

int sr_manifest_receive(struct sr_wire *wire, struct sr_changes *changes)
{
    const struct sr_message *message;
    while (sr_equal((message = sr_attributes_receive(wire, changes))->verb, "change")) {
        if (!is_well_formed(message, changes))
            return sr_wire_break(wire, "the stream has a name that is not inside the directory");
        if (add_change(message, changes) < 0)
            return sr_wire_break(wire, "out of memory");
    }
    return sr_wire_expect(wire, message, "whole") && changes->count ? 0 : sr_wire_break(wire, NULL);
}
