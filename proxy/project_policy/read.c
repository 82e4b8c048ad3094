#include "project_policy/read.h"

#include <errno.h>

#include "base/bounds.h"
#include "base/file.h"
#include "config/schema.h"
#include "project/host_file.h"
#include "redact/secret_files.h"

static bool explain_failure(const char *path, struct error *error)
{
    if (errno == ELOOP)
        return error_set(error, "%s is a link, or lies behind one; put the file itself there",
                         path);
    if (errno == EINVAL || errno == ENXIO)
        return error_set(error, "%s is not a plain file; remove it", path);
    if (errno == EFBIG)
        return error_set(error, "with %s, the project's policy is larger than the limit of %zu MiB",
                         path, PROJECT_POLICY_BYTES_MAX / MIB);
    return error_errno(error, "cannot read %s", path);
}

bool project_policy_read_file(struct project_files *files, const char *name, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/%s", files->folder, name);
    size_t room = PROJECT_POLICY_BYTES_MAX;
    struct buf content = {0};
    struct stat info;

    if (files->count == PROJECT_POLICY_FILES_MAX)
        return error_set(error, "the project's policy has more than the limit of %d files",
                         PROJECT_POLICY_FILES_MAX);
    FOR_EACH (file, *files)
        room -= buf_len(&file->content);

    AUTO_CLOSE int fd = host_file_open(path);

    if (fd < 0 || fstat(fd, &info) != 0 || !fd_read_all(fd, room, &content)) {
        explain_failure(path, error);
        buf_free(&content);
        return false;
    }
    VEC_PUSH(*files, (struct project_file){mem_strdup(name), content, info.st_dev, info.st_ino});
    return true;
}

static bool is_policy_name(const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);

    return http_list_contains(S(".yaml,.yml,.json"), slice_of(strrchr(name, '.'))) &&
           secret_file_kind(path) == SECRET_FILE_NONE;
}

static bool read_included(struct project_files *files, const char *includer,
                          const struct node *node, struct error *error)
{
    if (node->kind != NODE_TEXT || !loader_names_file(node->text))
        return true;

    AUTO_FREE char *name = project_files_resolve(includer, node->text);

    if (!name)
        return source_location_error(
            node->place, error,
            "a project's policy includes only files within the project, "
            "by relative paths; yours go in ~/.config/keymoat/defaults.yaml");
    if (!is_policy_name(files->folder, name))
        return source_location_error(node->place, error,
                                     "a project's policy includes only files that end in .yaml, "
                                     ".yml or .json, and no secret file");
    return project_files_find(files, name) || project_policy_read_file(files, name, error) ||
           source_location_prefix(node->place, error);
}

static bool read_includes(struct project_files *files, size_t index, struct document_size *spent,
                          struct error *error)
{
    const struct project_file file = files->items[index];
    AUTO_FREE char *path = mem_format("%s/%s", files->folder, file.name);
    CLEANUP(document_free) struct document document = {0};

    if (!document_parse(&document, buf_slice(&file.content), path, spent, error))
        return false;

    const struct node *list = document.root ? schema_find(document.root, "include") : NULL;

    if (!list || list->kind != NODE_LIST)
        return !list || read_included(files, file.name, list, error);
    FOR_EACH (item, list->children)
        if (!read_included(files, file.name, *item, error))
            return false;
    return true;
}

bool project_policy_read_all(struct project_files *files, struct error *error)
{
    struct document_size spent = {0};

    if (!project_policy_read_file(files, PROJECT_POLICY_NAME, error))
        return false;
    for (size_t i = 0; i < files->count; i++)
        if (!read_includes(files, i, &spent, error))
            return false;
    return true;
}

struct config *project_policy_review(const struct project_files *files, struct error *error)
{
    return config_load(&(struct policy_options){.project = files, .is_review = true}, error);
}
