#include "user_files/user_copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/print.h"
#include "creds/secret.h"
#include "home/config_file.h"
#include "redact/secret_files.h"
#include "redact/settings_file.h"
#include "redact/text_secrets.h"
#include "redact/utf16.h"
#include "sandbox/sandbox.h"
#include "user_files/config_secrets.h"

/* It gives the file's path too, since some agents keep a variable with KEY in its name from their
 * commands. */
const char user_copy_note[] =
    "# The sandbox\n\n"
    "You run inside keymoat, which allows only some network requests and shows only some files. "
    "When a request, a hook or an MCP server fails, run `tail " SANDBOX_DENIALS "` (also named by "
    "$KEYMOAT_DENIALS): it gives the cause and the fix. Do not look for a way round a denial. Tell "
    "the user what you need. They can allow a host with no restart, by pressing Ctrl-] in this "
    "terminal or by running `keymoat allow RULE` in another; then try again. Secrets here are "
    "placeholders. No browser opens from here, so show the user any link that they should open.\n";

/* One folder that is being copied, or a single file. */
struct tree {
    const char *path, *real, *name;
    enum user_copy_kind kind;
    const struct tree *outer; /* the one with the link that led here; or NULL */
};

char *user_copy_inside(const struct user_copy *copy, const char *name)
{
    return name[0] == '/' ? mem_strdup(name) : mem_format("%s/%s", copy->mirror.home->path, name);
}

/* A login may be a link to a file with an ordinary name, or the other way round. */
static enum secret_file kind_of(const char *real, const char *name)
{
    AUTO_FREE char *path = mem_format("/%s", name);
    enum secret_file by_name = secret_file_kind(path), by_real = secret_file_kind(real);

    return by_name > by_real ? by_name : by_real;
}

/* Line by line, an option and its value in a list of arguments would not be seen together. */
static bool mask_as_tree(struct buf *out, const char *name, struct slice text, bool *has_secrets)
{
    enum config_syntax syntax = config_file_syntax(name);
    AUTO_CONFIG_SECRETS struct config_secrets found = {0};
    size_t line;
    AUTO_SECRET_JSON cJSON *tree = config_file_parse(syntax, text, &line);

    if (!tree)
        return false;
    config_secrets_mask(tree, NULL, &found);
    FOR_EACH (secret, found)
        *has_secrets |= secret->value != NULL;

    AUTO_BUF struct buf printed = {0};

    config_file_print(&printed, syntax, tree);
    *has_secrets |= text_mask(out, *has_secrets ? buf_slice(&printed) : text);
    return true;
}

static bool mask(struct buf *out, const char *name, enum secret_file kind, struct slice text)
{
    CLEANUP(buf_wipe) struct buf decoded = {0};
    bool is_tree = name_ends_in("json jsonc toml", slice_of(name)), has_secrets = false;
    bool is_utf16 = utf16_decode(&decoded, text);
    struct slice plain = is_utf16 ? buf_slice(&decoded) : text;

    if (is_tree &&
        (kind == SECRET_FILE_SETTINGS || slice_contains(plain, S("mcpServers")) ||
         slice_contains(plain, S("mcp_servers"))) &&
        mask_as_tree(out, name, plain, &has_secrets))
        return has_secrets;
    if (kind == SECRET_FILE_SETTINGS)
        return settings_mask(out, name, text, NULL);
    return slice_find(plain, '\0') == plain.len && text_mask(out, plain);
}

static void say_left_out(const char *real)
{
    print_line(PRINT_DETAIL, "%s is not copied in, since it is a login or a key", real);
}

/* What is installed or very large is shown as it is, which costs a start nothing. */
static void add_mount(struct user_copy *copy, const char *real, const char *name)
{
    AUTO_FREE char *inside = user_copy_inside(copy, name);

    if (name[0] != '/') {
        mirror_add_mount_point(&copy->mirror, name);
        view_add(&copy->mounts, VIEW_READ, inside, real);
    }
}

static bool copy_file(struct user_copy *copy, const char *real, const char *name,
                      const struct stat *info, bool is_noted)
{
    CLEANUP(buf_wipe) struct buf text = {0}, decoded = {0};
    AUTO_BUF struct buf masked = {0};
    uint64_t stamp = mirror_stamp_of_file(info) ^
                     (is_noted ? mirror_stamp_of_text(slice_of(user_copy_note)) : 0);

    if (mirror_keep(&copy->mirror, name, stamp))
        return true;

    enum secret_file kind = kind_of(real, name);

    if (!kind && (size_t)info->st_size > USER_FILE_MAX) {
        add_mount(copy, real, name);
        return true;
    }
    if (kind != SECRET_FILE_HIDDEN && !user_source_read(real, USER_FILE_MAX, &text)) {
        user_source_notice(&copy->source, "%s is not copied in: %s", real, strerror(errno));
        return true;
    }
    if (kind == SECRET_FILE_HIDDEN ||
        (kind == SECRET_FILE_KEY && secret_file_has_key(buf_slice(&text)))) {
        say_left_out(real);
        return true;
    }

    bool has_secrets = mask(&masked, name, kind, buf_slice(&text));
    struct buf *content = has_secrets                                            ? &masked
                          : is_noted && utf16_decode(&decoded, buf_slice(&text)) ? &decoded
                                                                                 : &text;

    /* A program will fail for want of its secret, whereas prose does no harm. */
    if (has_secrets)
        print_line(info->st_mode & S_IXUSR ? PRINT_NOTICE : PRINT_DETAIL,
                   "a secret in %s is masked; --read with its name shows it", real);
    if (is_noted)
        buf_format(content, "\n\n%s", user_copy_note);
    return mirror_write(&copy->mirror, name, stamp, info->st_mode, buf_slice(content), copy->error);
}

static void add_importer(struct user_copy *copy, const char *real, const char *path,
                         const char *name)
{
    FOR_EACH (importer, copy->importers)
        if (strcmp(importer->name, name) == 0)
            return;
    if (mirror_has(&copy->mirror, name))
        VEC_PUSH(copy->importers, (struct importer){mem_strdup(real), mem_strdup(path),
                                                    mem_strdup(name), copy->import_depth});
}

static bool hides_part_of(const struct user_copy *copy, const char *folder)
{
    FOR_EACH (hidden, copy->source.hidden)
        if (path_is_within(*hidden, folder))
            return true;
    FOR_EACH (denial, *copy->source.denials)
        if (path_is_within(denial->folder, folder) || path_is_within(folder, denial->folder))
            return true;
    return false;
}

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds it, and no link is followed into its own tree. */
static bool copy_tree(struct user_copy *copy, struct tree tree);
static bool copy_folder(struct user_copy *copy, const struct tree *tree, const char *real,
                        const char *name);

/* A link within one tree stays a link, since a program may find its other files by its real path.
 */
static bool copy_link(struct user_copy *copy, const struct tree *tree, const char *path,
                      const char *name)
{
    const struct tree linked = {.path = path, .name = name, .kind = tree->kind, .outer = tree};
    AUTO_FREE char *end = path_real(path);

    for (const struct tree *each = tree; end && each; each = each->outer) {
        if (!path_is_within(end, each->real))
            continue;

        AUTO_FREE char *top = user_copy_inside(copy, each->name);
        AUTO_FREE char *target = mem_format("%s%s", top, end + strlen(each->real));
        uint64_t stamp = mirror_stamp_of_text(slice_of(target));

        return mirror_keep(&copy->mirror, name, stamp) ||
               mirror_write(&copy->mirror, name, stamp, S_IFLNK, slice_of(target), copy->error);
    }
    return copy_tree(copy, linked);
}

static bool copy_entry(struct user_copy *copy, const struct tree *tree, const char *real,
                       const char *name, const struct stat *info)
{
    bool is_top = real == tree->real;

    if (S_ISLNK(info->st_mode))
        return is_top || copy_link(copy, tree, real, name);
    if (S_ISDIR(info->st_mode) && !is_top &&
        name_is_in("node_modules site-packages", slice_of(path_name(real))) &&
        !hides_part_of(copy, real)) {
        add_mount(copy, real, name);
        return true;
    }
    if (S_ISDIR(info->st_mode))
        return copy_folder(copy, tree, real, name);
    if (!S_ISREG(info->st_mode))
        return true;
    if (!copy_file(copy, real, name, info, is_top && !tree->outer && tree->kind == USER_COPY_NOTED))
        return false;
    if (tree->kind != USER_COPY_PLAIN && slice_ends(slice_of(name), S(".md")))
        add_importer(copy, real, is_top ? tree->path : real, name);
    return true;
}

static bool has_room(struct user_copy *copy, const char *real)
{
    if (copy->count++ == USER_FILES_MAX)
        user_source_notice(&copy->source,
                           "'user_files' names over %d files, so some are not copied in, from %s "
                           "on; --deny leaves a folder out",
                           USER_FILES_MAX, real);
    return copy->count <= USER_FILES_MAX;
}

static bool copy_folder(struct user_copy *copy, const struct tree *tree, const char *real,
                        const char *name)
{
    DIR *folder = opendir(real);
    bool done = true;

    if (!folder) {
        user_source_notice(&copy->source, "%s is not copied in: %s", real, strerror(errno));
        return true;
    }
    for (const struct dirent *entry; done && (entry = readdir(folder));) {
        AUTO_FREE char *path = mem_format("%s/%s", real, entry->d_name);
        AUTO_FREE char *inner = mem_format("%s/%s", name, entry->d_name);
        struct stat info;

        /* A repository holds every secret that was ever committed, and perhaps a token. */
        if (!name_is_in(". .. .git", slice_of(entry->d_name)) &&
            !user_source_is_hidden(&copy->source, path) && has_room(copy, real) &&
            fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            done = copy_entry(copy, tree, path, inner, &info);
    }
    closedir(folder);
    return done;
}

static bool copy_tree(struct user_copy *copy, struct tree tree)
{
    AUTO_FREE char *real = user_source_resolve(&copy->source, tree.path);
    struct stat info;

    tree.real = real;
    if (!real || strstr(real, "/.git/") || strcmp(path_name(real), ".git") == 0 ||
        lstat(real, &info) != 0)
        return true;
    return copy_entry(copy, &tree, real, tree.name, &info);
}

/* NOLINTEND(misc-no-recursion) */

bool user_copy_has_place(const struct user_copy *copy, const char *inside)
{
    const struct view_entry *there = view_at(copy->source.view, inside);

    FOR_EACH (entry, *copy->source.view)
        if (entry->kind == VIEW_LINK && path_is_within(inside, entry->path))
            return false;
    return !view_is_reserved(inside) &&
           (!there ||
            (!view_is_hosts(there) && there->kind != VIEW_MASK && there->kind != VIEW_COPY));
}

bool user_copy_path(struct user_copy *copy, const char *path, const char *name,
                    enum user_copy_kind kind)
{
    bool is_mounted = name[0] == '/';

    if (file_is_absent(path) || (is_mounted && !user_copy_has_place(copy, name)))
        return true;

    size_t before = copy->mirror.kept;

    if (!copy_tree(copy, (struct tree){.path = path, .name = name, .kind = kind}))
        return false;
    if (is_mounted && copy->mirror.kept > before) {
        AUTO_FREE char *source = mem_format("%s%s", copy->mirror.mounted.folder, name);

        strings_add(&copy->owned, name);
        view_add(&copy->mounts, VIEW_READ, name, source);
    }
    return true;
}

bool user_copy_note_alone(struct user_copy *copy, const char *name)
{
    struct slice note = slice_of(user_copy_note);

    return mirror_keep(&copy->mirror, name, mirror_stamp_of_text(note)) ||
           mirror_write(&copy->mirror, name, mirror_stamp_of_text(note), S_IFREG, note,
                        copy->error);
}

void user_copy_free(struct user_copy *copy)
{
    user_source_free(&copy->source);
    mirror_close(&copy->mirror);
    strings_free(&copy->owned);
    view_free(&copy->mounts);
    FOR_EACH (importer, copy->importers) {
        free(importer->real);
        free(importer->path);
        free(importer->name);
    }
    free(copy->importers.items);
}
