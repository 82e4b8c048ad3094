#include "policy/public_suffix.h"

#include <dlfcn.h>
#include <libpsl.h>

#include "base/print.h"

/* Few policies need it, and linking it, with the two libraries that it brings, would slow every
 * start by a fiftieth. The Debian package and the image name it too. */
#define LIBPSL "libpsl.so.5"

#define FUNCTION_IN(library, name) ((__typeof__(name) *)dlsym(library, #name))

/* The public suffix list has names below these, and libpsl cannot be asked about descendants. */
static const char *const shared_clouds[] = {
    "amazonaws.com",
    "azure.com",
    "cloudapp.azure.com",
    "core.windows.net",
    "windows.net",
    "fastly.net",
    "on.aws",
    "run.app",
    "googleusercontent.com",
    "blob.core.windows.net",
};

static bool is_public(void *library, const psl_ctx_t *list, const char *name)
{
    /* Without the list's default rule, which would make `internal` a public suffix. */
    return FUNCTION_IN(library, psl_is_public_suffix2)(list, name,
                                                       PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE);
}

static bool list_covers(const char *name)
{
    void *library = dlopen(LIBPSL, RTLD_NOW);

    if (!library) {
        print_line(PRINT_ERROR, "%s is taken for a public suffix until libpsl is installed: %s",
                   name, dlerror());
        return true;
    }

    /* Some entries of the list make every child of a name a public suffix. */
    AUTO_FREE char *child = mem_format("any-name.%s", name);
    psl_ctx_t *list = FUNCTION_IN(library, psl_latest)(NULL);
    bool covers = !list || is_public(library, list, name) || is_public(library, list, child);

    FUNCTION_IN(library, psl_free)(list);
    return covers;
}

bool host_covers_public_suffix(const struct host *host)
{
    const char *name = host->endpoint.host.text;

    if (!host->is_wildcard)
        return false;
    for (size_t i = 0; i < COUNT_OF(shared_clouds); i++)
        if (strcmp(name, shared_clouds[i]) == 0)
            return true;
    return list_covers(name);
}
