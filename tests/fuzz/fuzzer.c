/* libFuzzer's entry points, for the target that FUZZ_TARGET names. */
#include <ctype.h>

#include "tests/fuzz/target.h"

enum { SKIPPED = 3 }; /* the usual 77 is how libFuzzer reports a fault */

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const struct target *chosen = targets;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc;
    while (chosen->name && !sr_equal(chosen->name, getenv("FUZZ_TARGET")))
        chosen++;
    if (!chosen->name) {
        fprintf(stderr, "%s: set FUZZ_TARGET to a name in tests/fuzz/seeds\n", **argv);
        exit(EXIT_FAILURE);
    }
    if (!target_prepare(chosen))
        exit(SKIPPED);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_run(chosen, data, size);
    return 0;
}

struct span {
    size_t start, length;
};

static bool is_in_word(uint8_t byte)
{
    return isalnum(byte) || (byte && strchr("-_./", byte));
}

static bool is_in_line(uint8_t byte)
{
    return byte != '\n';
}

static struct span span_at(const uint8_t *data, size_t size, size_t at, bool (*is_in)(uint8_t))
{
    size_t start = at, end = at;
    while (start > 0 && is_in(data[start - 1]))
        start--;
    while (end < size && is_in(data[end]))
        end++;
    return (struct span){start, end - start};
}

static size_t replace(uint8_t *data, size_t size, size_t room, struct span old, const char *text,
                      size_t length)
{
    size_t end = old.start + old.length;
    if (size - old.length + length > room)
        return size;
    memmove(data + old.start + length, data + end, size - end);
    memcpy(data + old.start, text, length);
    return size - old.length + length;
}

/* All inputs are text, whose syntax most changes of single bytes break. So half of the changes
 * put an extreme value, or another word or line of the input, in the place of a word or line. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    /* clang-format off */
    static const char *const extremes[] = {
        "", "0", "1", "-1", "0.5", "65536", "2147483648", "4294967296", "9007199254740992",
        "-9007199254740992", "9223372036854775807", "-9223372036854775808", "1e300", "1e999",
        "null", "true", "[]", "{}", "\"\"", "[\"a\"]", ".", "..", "/", "../outside", "a/../..",
        "\\n", "\\u0000", "%s%n", "\xff",
    };
    /* clang-format on */
    unsigned choice = rand_r(&seed) % 8;
    if (size == 0 || choice >= 4)
        return LLVMFuzzerMutate(data, size, room);
    bool (*is_in)(uint8_t) = choice == 3 ? is_in_line : is_in_word;
    struct span old = span_at(data, size, rand_r(&seed) % size, is_in);
    struct span other = span_at(data, size, rand_r(&seed) % size, is_in);
    if (old.start > 0 && old.start + old.length < size && data[old.start - 1] == '"' &&
        data[old.start + old.length] == '"' && choice == 0)
        old = (struct span){old.start - 1, old.length + 2};
    SR_FREE char *text = choice < 2 ? strdup(extremes[rand_r(&seed) % SR_COUNT(extremes)])
                                    : strndup((char *)data + other.start, other.length);
    return text ? replace(data, size, room, old, text, strlen(text)) : size;
}
