#include "project/git_objects.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "project/git.h"
#include "project/git_folder.h"
#include "project/git_index.h"
#include "project/git_refs.h"
#include "project/host_file.h"
#include "project/project.h"
#include "project/scan.h"

#define SHA256_CONFIG "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"

bool git_make_empty_repository(const char *folder, const char *repository)
{
    AUTO_FREE char *refs = mem_format("%s/refs", folder), *head = mem_format("%s/HEAD", folder);
    AUTO_FREE char *config = mem_format("%s/config", folder);
    struct error ignored;

    return file_make_folders(refs, &ignored) &&
           file_replace_unsynced(head, S("ref: refs/heads/none\n"), &ignored) &&
           file_replace_unsynced(
               config, git_id_size(repository) == GIT_SHA256_SIZE ? S(SHA256_CONFIG) : S(""),
               &ignored);
}

/* Objects that are borrowed from elsewhere may be ones that the workload cannot read. */
static bool run_on_objects(const char *repository, const char *scratch, struct git_call call,
                           size_t output_max, struct buf *output)
{
    AUTO_FREE char *empty = mem_format("%s/empty.git", scratch);
    AUTO_FREE char *objects = mem_format("%s/objects", repository);
    AUTO_FREE char *alternates = mem_format("%s/info/alternates", objects);
    AUTO_FREE char *own = mem_format("GIT_DIR=%s", empty);
    AUTO_FREE char *theirs = mem_format("GIT_OBJECT_DIRECTORY=%s", objects);

    call.variables = (char *[]){own, theirs, NULL};
    return S_ISDIR(host_file_state(objects).mode) && file_is_absent(alternates) &&
           git_make_empty_repository(empty, repository) && git_run(&call, output_max, output) == 0;
}

/* The top of the worktree that holds `path`, for free(); or NULL. */
static char *worktree_of(const char *path)
{
    for (char *folder = path_parent(path);;) {
        AUTO_FREE char *tried = folder, *git = mem_format("%s/.git", folder);

        if (host_file_state(git).mode)
            return STEAL(tried);
        if (strcmp(tried, "/") == 0)
            return NULL;
        folder = path_parent(tried);
    }
}

/* An answer is a line that ends in the size and then the content, or a line that ends in a word. */
static bool take_answer(struct slice *rest, struct slice *content)
{
    struct slice line, word;
    uint64_t size;

    slice_split(rest, '\n', &line);
    while (slice_split(&line, ' ', &word))
        continue;
    if (!slice_to_number(word, SIZE_MAX, &size))
        return false;
    *content = slice_take(rest, size);
    return slice_skip(rest, S("\n"));
}

static void check_worktree(const char *top, const struct strings *paths, const char *scratch,
                           struct strings *committed)
{
    static const char *const arguments[] = {"git", "cat-file", "--batch", NULL};
    AUTO_FREE char *own = git_folder_of(top);
    AUTO_FREE char *shared = own ? git_repository_of(top, own) : NULL;
    const char *repository = shared ? shared : own;
    AUTO_BUF struct buf commit = {0}, questions = {0}, answers = {0};

    if (!own || (!shared && !path_is_within(own, top)) || project_holds_home(top) ||
        !git_head_commit(own, repository, &commit))
        return;
    FOR_EACH (path, *paths)
        buf_format(&questions, "%s:%s\n", buf_string(&commit), *path + strlen(top) + 1);
    if (!run_on_objects(repository, scratch,
                        (struct git_call){.arguments = arguments, .input = buf_slice(&questions)},
                        GIT_INDEX_MAX, &answers))
        return;

    struct slice rest = buf_slice(&answers), content;

    FOR_EACH (path, *paths) {
        CLEANUP(buf_wipe) struct buf real = {0};

        if (take_answer(&rest, &content) && host_file_read(*path, SECRET_FILE_MAX, &real) &&
            slice_equal(content, buf_slice(&real)))
            strings_add(committed, *path);
    }
}

void git_list_committed(const struct strings *paths, const char *scratch, struct strings *committed)
{
    CLEANUP(strings_free) struct strings batch = {0};
    AUTO_FREE char *top = NULL;

    FOR_EACH (path, *paths) {
        AUTO_FREE char *own = strpbrk(*path, "\r\n") ? NULL : worktree_of(*path);

        if (!own)
            continue;
        if (top && strcmp(top, own) != 0) {
            check_worktree(top, &batch, scratch, committed);
            strings_free(&batch);
        }
        free(top);
        top = STEAL(own);
        strings_add(&batch, *path);
    }
    if (top)
        check_worktree(top, &batch, scratch, committed);
}

bool git_lacks_objects(const char *repository, struct slice ids, const char *scratch)
{
    static const char *const arguments[] = {"git", "cat-file", "--batch-check", NULL};
    AUTO_BUF struct buf answers = {0};

    return run_on_objects(repository, scratch,
                          (struct git_call){.arguments = arguments, .input = ids}, GIT_INDEX_MAX,
                          &answers) &&
           slice_contains(buf_slice(&answers), S(" missing\n"));
}

static void add_revision(struct buf *out, const struct packed_refs *packed, const char *remotes,
                         const char *path)
{
    AUTO_BUF struct buf value = {0};

    if (git_ref_read(packed, path, &value) && buf_len(&value) > 1 &&
        strspn(buf_string(&value), "0123456789abcdef") == buf_len(&value) - 1)
        buf_format(out, "%s%s", path_is_within(path, remotes) ? "^" : "", buf_string(&value));
}

struct file_list git_pack_unpushed(const char *git_folder, const char *repository,
                                   const struct file_list *files, const char *scratch)
{
    AUTO_FREE char *refs = mem_format("%s/refs", repository);
    AUTO_FREE char *remotes = mem_format("%s/remotes", refs);
    AUTO_FREE char *folder = mem_format("%s/unpushed", scratch);
    AUTO_FREE char *pack = mem_format("%s/unpushed.pack", folder);
    const char *const packing[] = {"git", "pack-objects", "--revs", "--quiet", "--stdout", NULL};
    const char *const indexing[] = {"git", "index-pack", pack, NULL};
    CLEANUP(packed_refs_free) struct packed_refs packed;
    AUTO_BUF struct buf revisions = {0}, output = {0};
    struct error ignored;

    packed_refs_load(&packed, repository);
    if (git_head_commit(git_folder, repository, &revisions))
        buf_add_byte(&revisions, '\n');
    FOR_EACH (ref, packed.refs)
        add_revision(&revisions, &packed, remotes, ref->path);
    FOR_EACH (file, *files)
        if (path_is_within(file->path, refs))
            add_revision(&revisions, &packed, remotes, file->path);
    if (!run_on_objects(
            repository, scratch,
            (struct git_call){packing, NULL, NULL, buf_slice(&revisions), SNAPSHOT_PACK_S},
            SNAPSHOT_FILE_MAX, &output) ||
        !file_make_folders(folder, &ignored) ||
        !file_replace_unsynced(pack, buf_slice(&output), &ignored) ||
        !run_on_objects(repository, scratch,
                        (struct git_call){.arguments = indexing, .seconds = SNAPSHOT_PACK_S},
                        SNAPSHOT_FILE_MAX, &output))
        return (struct file_list){0};
    return scan_whole(folder, FILE_COVERED | FILE_IN_GIT);
}
