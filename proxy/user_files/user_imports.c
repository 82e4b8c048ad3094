#include "user_files/user_imports.h"

#include "base/ascii.h"
#include "base/bounds.h"
#include "redact/settings_masked.h"
#include "redact/utf16.h"

/* A backslash keeps a space in the path, and a '#' starts the name of a section. */
static char *take_path(struct slice *rest)
{
    AUTO_BUF struct buf path = {0};

    for (;; buf_add_byte(&path, ' ')) {
        buf_add(&path, slice_take_until(rest, " \t\r\\#`"));
        if (!slice_skip(rest, S("\\ ")))
            break;
    }
    return slice_dup(buf_slice(&path));
}

static void list_in_line(struct slice line, struct strings *paths)
{
    for (char before = ' '; line.len;) {
        char c = *slice_take(&line, 1).ptr;

        if (c == '`') {
            slice_take_until(&line, "`");
            slice_take(&line, 1);
        } else if (c == '@' && (ascii_is_blank(before) || byte_is_in("(*_>", before))) {
            VEC_PUSH(*paths, take_path(&line));
        }
        before = c;
    }
}

void user_imports_list(struct slice text, struct strings *paths)
{
    bool is_code = false;

    slice_skip(&text, S(UTF8_BOM));
    for (struct slice line; text.len;) {
        slice_split(&text, '\n', &line);
        if (name_is_in("```* ~~~*", slice_trim(line)))
            is_code = !is_code;
        else if (!is_code)
            list_in_line(line, paths);
    }
}

bool user_imports_add(struct user_copy *copy, const struct user_folders *folders,
                      const struct user_import *import)
{
    AUTO_FREE char *real = path_real(import->path), *name = NULL;

    FOR_EACH (folder, *folders)
        if (!name && user_folder_below(folder, import->inside))
            name = user_folder_name(folder, user_folder_below(folder, import->inside));
    if (!real || (name && mirror_has(&copy->mirror, name) && import->kind == USER_COPY_PLAIN))
        return true;

    /* Other programs' settings, such as ~/.gitconfig, have versions of their own inside. */
    if (!name && import->chooser && path_name(import->inside)[0] == '.')
        return true;
    if (!name)
        name = mem_strdup(import->inside);
    if (view_is_hosts(view_at(copy->source.view, import->inside)) ||
        (import->chooser && !mirror_has(&copy->mirror, name) &&
         !user_source_may_choose(&copy->source, import->chooser, real)))
        return true;
    return user_copy_path(copy, import->path, name, import->kind);
}

static bool is_file(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

/* The original of what a copy finds at `written`, for free(); or NULL. A relative path starts
 * beside the importer, or if that is a link, beside its target. */
static char *find_original(const struct user_copy *copy, const struct importer *importer,
                           struct slice written)
{
    const char *starts[] = {importer->real, importer->path};

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        AUTO_FREE char *folder = path_parent(starts[i]);
        AUTO_FREE char *path = user_source_expand(&copy->source, folder, written);

        if (is_file(path))
            return STEAL(path);
    }
    return NULL;
}

static bool follow(struct user_copy *copy, const struct user_folders *folders,
                   struct importer importer)
{
    CLEANUP(buf_wipe) struct buf text = {0}, decoded = {0};
    CLEANUP(strings_free) struct strings paths = {0};
    AUTO_FREE char *inside = user_copy_inside(copy, importer.name), *folder = path_parent(inside);

    if (importer.depth < USER_IMPORTS_MAX && user_source_read(importer.real, USER_FILE_MAX, &text))
        user_imports_list(buf_slice(utf16_decode(&decoded, buf_slice(&text)) ? &decoded : &text),
                          &paths);
    copy->import_depth = importer.depth + 1;
    FOR_EACH (each, paths) {
        struct slice written = slice_of(*each);

        while (written.len && byte_is_in(".,;:!?)*", written.ptr[written.len - 1]))
            written.len--;

        AUTO_FREE char *path = find_original(copy, &importer, written);
        AUTO_FREE char *target = user_source_expand(&copy->source, folder, written);

        /* What lies above the project may have come with it, so it imports only prose. */
        if (importer.name[0] == '/' && !name_ends_in("md markdown txt", written))
            continue;
        if (path && !user_imports_add(
                        copy, folders,
                        &(struct user_import){path, target, importer.real, USER_COPY_INSTRUCTIONS}))
            return false;
    }
    return true;
}

bool user_imports_follow(struct user_copy *copy, const struct user_folders *folders)
{
    for (size_t i = 0; i < copy->importers.count; i++) /* the list grows meanwhile */
        if (!follow(copy, folders, copy->importers.items[i]))
            return false;
    return true;
}
