#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/exit_status.h"

enum {
    SMALL_ITEM_MAX = 48
};

_Noreturn void mem_fail(void)
{
    fputs("keymoat: out of memory\n", stderr);
    _exit(STATUS_RUN_FAILED);
}

void *mem_must(void *pointer)
{
    if (!pointer)
        mem_fail();
    return pointer;
}

/* glibc's calloc() passes over the thread's cache of small blocks, and takes a lock. The compiler
 * would turn malloc() and memset() back into it. */
void *mem_alloc(size_t size)
{
    if (size == 0 || size > KIB)
        return mem_must(calloc(1, size ? size : 1));

    void *block = mem_must(malloc(size));

    explicit_bzero(block, size);
    return block;
}

void *mem_resize(void *old, size_t count, size_t size)
{
    return mem_must(reallocarray(old, count ? count : 1, size));
}

char *mem_strdup(const char *text)
{
    return mem_must(strdup(text));
}

char *mem_format(const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return mem_must(length < 0 ? NULL : text);
}

/* Small items start with room for a few, since a realloc() that changes nothing is quick. */
void *mem_grow(void *items, size_t count, size_t size)
{
    bool full = (count & (count - 1)) == 0;
    size_t least = size <= SMALL_ITEM_MAX ? 4 : 1;

    return full ? mem_resize(items, MAX(2 * count, least), size) : items;
}

void strings_add(struct strings *strings, const char *text)
{
    VEC_PUSH(*strings, mem_strdup(text));
}

bool strings_contain(const struct strings *strings, const char *text)
{
    FOR_EACH (item, *strings)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

bool strings_equal(const struct strings *a, const struct strings *b)
{
    size_t same = 0;

    while (same < a->count && same < b->count && strcmp(a->items[same], b->items[same]) == 0)
        same++;
    return same == a->count && same == b->count;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *strings)
{
    VEC_SORT(*strings, compare_strings);
}

bool strings_search(const struct strings *sorted, const char *text)
{
    return sorted->count &&
           bsearch(&text, sorted->items, sorted->count, sizeof(char *), compare_strings);
}

void strings_free(struct strings *strings)
{
    FOR_EACH (item, *strings)
        free(*item);
    free(strings->items);
    *strings = (struct strings){0};
}
