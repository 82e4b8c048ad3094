#include "config/project_files.h"

struct project_file *project_files_find(const struct project_files *files, const char *name)
{
    FOR_EACH (file, *files)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

/* No link is followed on the way to a file, so `..` can be worked out from the text. */
char *project_files_resolve(const char *includer, const char *included)
{
    AUTO_FREE char *path = mem_format("%s/../%s", includer, included);
    AUTO_BUF struct buf name = {0};

    if (strchr("/~$", *included))
        return NULL;
    for (struct slice rest = slice_of(path), part; rest.len;) {
        slice_split(&rest, '/', &part);
        if (slice_equal(part, S(".."))) {
            if (!buf_len(&name))
                return NULL;
            name.end = (size_t)(strrchr(buf_string(&name), '/') - name.data);
        } else if (part.len && !slice_equal(part, S("."))) {
            buf_format(&name, "/%.*s", SLICE_ARG(part));
        }
    }
    return buf_len(&name) ? mem_strdup(buf_string(&name) + 1) : NULL;
}

void project_files_free(struct project_files *files)
{
    FOR_EACH (file, *files) {
        free(file->name);
        buf_free(&file->content);
    }
    free(files->items);
    free(files->folder);
    *files = (struct project_files){0};
}
