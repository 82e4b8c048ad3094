#include "config/tenant_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include "base/ascii.h"
#include "base/bounds.h"
#include "base/file.h"
#include "base/print.h"

#define SUFFIX ".yaml"

void folder_listing_open(struct folder_listing *listing)
{
    listing->entries = mem_resize(NULL, TENANT_LISTING_MAX, 1);
}

void folder_listing_close(struct folder_listing *listing)
{
    free(STEAL(listing->entries));
}

void folder_listing_read(struct folder_listing *listing, const char *folder)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ssize_t count = -1;

    listing->len = 0;
    while (fd >= 0 && (count = getdents64(fd, listing->entries + listing->len,
                                          TENANT_LISTING_MAX - listing->len)) > 0)
        listing->len += (size_t)count;
    listing->failure = count < 0 ? errno : 0;
}

/* A token can hold such a name, and it is one harmless part of a path. */
static bool is_tenant_name(struct slice name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!ascii_is_alnum(name.ptr[i]) && !strchr("._-", name.ptr[i]))
            return false;
    return name.len > 0 && name.len <= CALLER_NAME_MAX;
}

/* Editors and Kubernetes keep files of their own, which are hidden or have another ending. */
static void add_file(struct tenant_files *files, const char *file)
{
    struct slice name = slice_of(file);
    bool has_suffix = slice_ends(name, S(SUFFIX));

    if (file[0] == '.' || (!has_suffix && !slice_ends(name, S(".yml"))))
        return;
    name.len -= has_suffix ? strlen(SUFFIX) : 0;
    if (has_suffix && is_tenant_name(name))
        VEC_PUSH(files->names, slice_dup(name));
    else
        strings_add(&files->misnamed, file);
}

/* A file that is replaced during the listing may be in it twice. */
static void sort_once_each(struct strings *names)
{
    size_t kept = 0;

    strings_sort(names);
    FOR_EACH (name, *names) {
        if (kept && strcmp(*name, names->items[kept - 1]) == 0)
            free(*name);
        else
            names->items[kept++] = *name;
    }
    names->count = kept;
}

bool tenant_files_parse(struct tenant_files *files, const struct folder_listing *listing,
                        const char *folder, struct error *error)
{
    for (size_t at = 0; at < listing->len;) {
        const struct dirent64 *entry = (const void *)(listing->entries + at);

        add_file(files, listing->entries + at + offsetof(struct dirent64, d_name));
        at += entry->d_reclen;
    }
    sort_once_each(&files->names);
    strings_sort(&files->misnamed);
    if (listing->failure == EINVAL || files->names.count > TENANTS_MAX) /* the listing is full */
        return error_set(error, "%s has more than the limit of %d files; remove some", folder,
                         TENANTS_MAX);
    return !listing->failure ||
           error_set(error, "cannot read the folder %s: %s", folder, strerror(listing->failure));
}

void tenant_files_warn(const struct tenant_files *files, const struct strings *known,
                       const char *folder)
{
    FOR_EACH (file, files->misnamed)
        if (!strings_search(known, *file))
            print_line(PRINT_ERROR,
                       "warning: %s/%s is passed over: a tenant's file is NAME" SUFFIX
                       ", with up to %d letters, digits, '.', '_' and '-' in NAME",
                       folder, *file, CALLER_NAME_MAX);
}

void tenant_files_free(struct tenant_files *files)
{
    strings_free(&files->names);
    strings_free(&files->misnamed);
}

char *tenant_file_path(const char *folder, const char *name)
{
    return mem_format("%s/%s" SUFFIX, folder, name);
}
