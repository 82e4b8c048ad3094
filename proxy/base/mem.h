/* Allocation that does not fail.
 *
 * Every size that a peer can influence has a cap (bounds.h), so an allocation fails only when the
 * machine is out of memory. The process then says so and ends, which fails closed. */
#pragma once

#include <stdlib.h>

#include "base/macros.h"

/* Zeroed memory, for free(). */
MUST_USE void *mem_alloc(size_t size);
MUST_USE void *mem_resize(void *old, size_t count, size_t size);
MUST_USE char *mem_strdup(const char *text);
MUST_USE char *mem_format(const char *format, ...) PRINTF(1, 2);

/* For what a library allocated: returns `pointer`, unless it is NULL. */
MUST_USE void *mem_must(void *pointer) __attribute__((returns_nonnull));
_Noreturn void mem_fail(void);

#define NEW(type) ((type *)mem_alloc(sizeof(type)))

/* Make room for element number `count`. Capacity is implied: the next power of two. */
MUST_USE void *mem_grow(void *items, size_t count, size_t size);

/* Append to a VEC. Pointers to its elements do not survive this. */
#define VEC_PUSH(vec, ...)                                                      \
    do {                                                                        \
        (vec).items = mem_grow((vec).items, (vec).count, sizeof(*(vec).items)); \
        (vec).items[(vec).count] = (__VA_ARGS__);                               \
        (vec).count++;                                                          \
    } while (0)

#define VEC_SORT(vec, compare)                                              \
    do {                                                                    \
        if ((vec).count > 1)                                                \
            qsort((vec).items, (vec).count, sizeof(*(vec).items), compare); \
    } while (0)

static inline void mem_free_at(void *variable)
{
    free(*(void **)variable);
}
#define AUTO_FREE CLEANUP(mem_free_at)

/* The value of a pointer variable, which is left NULL for its cleanup to pass over. */
#define STEAL(variable)                  \
    __extension__({                      \
        __auto_type stolen = (variable); \
        (variable) = NULL;               \
        stolen;                          \
    })

/* A list of strings that it owns. */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *strings, const char *text);
MUST_USE bool strings_contain(const struct strings *strings, const char *text);
MUST_USE bool strings_equal(const struct strings *a, const struct strings *b);
void strings_sort(struct strings *strings);
MUST_USE bool strings_search(const struct strings *sorted, const char *text);
void strings_free(struct strings *strings);
