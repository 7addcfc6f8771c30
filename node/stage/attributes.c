/* Reads, compares and writes POSIX ACLs, NFSv4 ACLs and user attributes, through the xattr
 * calls. */
#include "node/stage/attributes.h"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/util/cleanup.h"
#include "lib/util/text.h"

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"
#define NFS4_ACL "system.nfs4_acl"

enum { SIZE_DIGITS = 24, GROUP_SHIFT = 3 };

struct attribute {
    const char *name;
    const char *value;
    size_t size;
};

/* Stops at whatever is malformed, since the bytes may have come through the stream. */
static bool next(const struct sr_attributes *all, size_t *at, struct attribute *one)
{
    if (*at >= all->length)
        return false;
    const char *name = all->bytes + *at, *end = all->bytes + all->length;
    const char *name_end = memchr(name, '\0', end - name);
    const char *size_end = name_end ? memchr(name_end + 1, '\0', end - name_end - 1) : NULL;
    if (!size_end)
        return false;
    *one = (struct attribute){name, size_end + 1, strtoul(name_end + 1, NULL, 10)};
    if (one->size > (size_t)(end - one->value))
        return false;
    *at = one->value + one->size - all->bytes;
    return true;
}

static bool find(const struct sr_attributes *all, const char *name, struct attribute *one)
{
    for (size_t at = 0; next(all, &at, one);)
        if (sr_equal(one->name, name))
            return true;
    return false;
}

static int add(struct sr_attributes *all, const struct attribute *one)
{
    char size[SIZE_DIGITS];
    snprintf(size, sizeof(size), "%zu", one->size);
    size_t length = all->length + strlen(one->name) + 1 + strlen(size) + 1 + one->size;
    char *grown = realloc(all->bytes, length);
    if (!grown)
        return -1;
    memcpy(stpcpy(stpcpy(grown + all->length, one->name) + 1, size) + 1, one->value, one->size);
    *all = (struct sr_attributes){grown, length};
    return 0;
}

void sr_attributes_clear(struct sr_attributes *attributes)
{
    free(attributes->bytes);
    *attributes = (struct sr_attributes){0};
}

int sr_attributes_copy(struct sr_attributes *to, const char *bytes, size_t length)
{
    sr_attributes_clear(to);
    if (length == 0)
        return 0;
    if (!(to->bytes = malloc(length)))
        return -1;
    memcpy(to->bytes, bytes, to->length = length);
    return 0;
}

static bool is_access_acl(const char *name)
{
    return sr_equal(name, ACCESS_ACL) || sr_equal(name, NFS4_ACL);
}

static bool is_acl(const char *name)
{
    return is_access_acl(name) || sr_equal(name, DEFAULT_ACL);
}

int sr_attributes_read(const char *path, bool only_acl, struct sr_attributes *attributes)
{
    sr_attributes_clear(attributes);
    SR_FREE char *names = malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX);
    if (!names)
        return -1;
    char *value = names + XATTR_LIST_MAX;
    ssize_t length = listxattr(path, names, XATTR_LIST_MAX);
    if (length < 0)
        return errno == EOPNOTSUPP ? 0 : -1;
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        if (!is_acl(name) && (only_acl || !sr_after_prefix(name, "user.")))
            continue;
        ssize_t size = getxattr(path, name, value, XATTR_SIZE_MAX);
        if (size < 0 ? errno != ENODATA && errno != EOPNOTSUPP
                     : add(attributes, &(struct attribute){name, value, size}) < 0)
            return -1;
    }
    return 0;
}

static bool acl_entry(const struct attribute *acl, size_t index,
                      struct posix_acl_xattr_entry *entry)
{
    size_t at = sizeof(struct posix_acl_xattr_header) + index * sizeof(*entry);
    if (at + sizeof(*entry) > acl->size)
        return false;
    memcpy(entry, acl->value + at, sizeof(*entry));
    return true;
}

/* An access ACL has its owner's, mask's and others' rights from the mode, which travels anyway. */
static bool is_inherited(const struct attribute *acl, const struct attribute *from)
{
    struct posix_acl_xattr_entry own, given;
    if (acl->size != from->size)
        return false;
    for (size_t i = 0; acl_entry(acl, i, &own) && acl_entry(from, i, &given); i++) {
        if (sr_equal(acl->name, ACCESS_ACL) &&
            (le16toh(own.e_tag) & (ACL_USER_OBJ | ACL_MASK | ACL_OTHER)))
            own.e_perm = given.e_perm;
        if (memcmp(&own, &given, sizeof(own)) != 0)
            return false;
    }
    return true;
}

bool sr_attributes_are_inherited(const struct sr_attributes *attributes,
                                 const struct sr_attributes *directory)
{
    struct attribute given, one;
    bool has_default = find(directory, DEFAULT_ACL, &given);
    for (size_t at = 0; next(attributes, &at, &one);)
        if (!has_default || !is_acl(one.name) || !is_inherited(&one, &given))
            return false;
    return true;
}

bool sr_attributes_have_acl(const struct sr_attributes *attributes)
{
    struct attribute one;
    return find(attributes, ACCESS_ACL, &one) || find(attributes, NFS4_ACL, &one);
}

mode_t sr_mode_without_acl(const struct sr_attributes *attributes, mode_t mode)
{
    struct attribute acl;
    struct posix_acl_xattr_entry entry;
    if (!find(attributes, ACCESS_ACL, &acl))
        return sr_attributes_have_acl(attributes) ? mode & ~S_IRWXG : mode;
    for (size_t i = 0; acl_entry(&acl, i, &entry); i++)
        if (le16toh(entry.e_tag) == ACL_GROUP_OBJ)
            mode &= ~S_IRWXG | (mode_t)le16toh(entry.e_perm) << GROUP_SHIFT;
    return mode;
}

/* Only a file's owner may set an ACL, even to what it is. */
static int write_one(const char *path, const struct attribute *one)
{
    SR_FREE char *value = malloc(one->size + 1);
    if (value && getxattr(path, one->name, value, one->size) == (ssize_t)one->size &&
        memcmp(value, one->value, one->size) == 0)
        return 0;
    return setxattr(path, one->name, one->value, one->size, 0);
}

/* The ACLs go last, since they may take away the right to set the others. */
int sr_attributes_write(const char *path, const struct sr_attributes *attributes)
{
    struct attribute one;
    int cause = 0;
    for (int wants_acl = 0; wants_acl <= 1; wants_acl++)
        for (size_t at = 0; next(attributes, &at, &one);)
            if (is_acl(one.name) == wants_acl && write_one(path, &one) < 0)
                cause = errno;
    errno = cause;
    return cause ? -1 : 0;
}
