#include "base/allocators.h"

#include <ares.h>
#include <cjson/cJSON.h>
#include <event2/event.h>
#include <malloc.h>
#include <openssl/crypto.h>

#include "base/mem.h"

static void *allocate(size_t size)
{
    return mem_must(malloc(size ? size : 1));
}

static void *reallocate(void *old, size_t size)
{
    if (size)
        return mem_resize(old, size, 1);
    free(old);
    return NULL;
}

static void *openssl_malloc(size_t size, UNUSED const char *file, UNUSED int line)
{
    return allocate(size);
}

static void *openssl_realloc(void *old, size_t size, UNUSED const char *file, UNUSED int line)
{
    return reallocate(old, size);
}

static void openssl_free(void *old, UNUSED const char *file, UNUSED int line)
{
    free(old);
}

void allocators_install(void)
{
    /* An arena for each thread would take time to make, and keep its own store of freed bodies. */
    mallopt(M_ARENA_MAX, 1);
    CRYPTO_set_mem_functions(openssl_malloc, openssl_realloc, openssl_free);
    event_set_mem_functions(allocate, reallocate, free);
    ares_library_init_mem(ARES_LIB_INIT_NONE, allocate, free, reallocate);
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
}

static void *h2_malloc(size_t size, UNUSED void *context)
{
    return allocate(size);
}

static void h2_free(void *old, UNUSED void *context)
{
    free(old);
}

static void *h2_calloc(size_t count, size_t size, UNUSED void *context)
{
    return mem_must(calloc(count ? count : 1, size ? size : 1));
}

static void *h2_realloc(void *old, size_t size, UNUSED void *context)
{
    return reallocate(old, size);
}

nghttp2_mem *allocators_nghttp2(void)
{
    static nghttp2_mem allocator = {NULL, h2_malloc, h2_free, h2_calloc, h2_realloc};

    return &allocator;
}
