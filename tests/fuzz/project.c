/* What a workload leaves in a repository, and the records that keymoat keeps of a run. No ref leads
 * out of `refs`, no key that runs a program is harmless, and a record is read as it was written.
 *
 * Seeds: tests/e2e/test_undo tests/e2e/test_held_files
 * Words: proxy/project/git_index proxy/project/git_keys proxy/project/git_refs proxy/project/record
 */
#include "base/path.h"
#include "project/git_index.h"
#include "project/git_keys.h"
#include "project/git_refs.h"
#include "project/ignore.h"
#include "project/record.h"
#include "tests/fuzz/fuzz.h"

static void try_marking(const struct git_index *index)
{
    CLEANUP(git_index_free) struct git_index marked = {.id_size = index->id_size};
    char *name = (char *)git_index_item(index, 0).name;

    CHECK(name[0] != '/' && !slice_starts(slice_of(name), S("../")) && !strstr(name, "/../"));
    git_index_write_skipping(&marked.bytes, index, &(struct strings){&name, 1}, true);
    git_index_parse(&marked);
    CHECK(marked.is_whole && git_index_equal(index, &marked));
    CHECK(git_index_item(&marked, 0).is_skipped);
}

static void try_index(struct slice input)
{
    CLEANUP(git_index_free) struct git_index index = {.id_size = GIT_SHA1_SIZE};

    buf_add(&index.bytes, S("DIRC"));
    buf_add(&index.bytes, input);
    git_index_parse(&index);
    CHECK(git_index_equal(&index, &index));
    CHECK(!git_index_has_as(&index, "a", 0, 0) || git_index_has(&index, "a"));
    if (git_index_is_sound(&index) && index.entries.count)
        try_marking(&index);
}

static void try_refs(struct slice input)
{
    CLEANUP(packed_refs_free) struct packed_refs packed = {0};

    buf_add(&packed.text, input);
    packed_refs_parse(&packed, "/git");
    FOR_EACH (ref, packed.refs)
        CHECK(path_is_within(ref->path, "/git/refs") && !strstr(ref->path, "/..") &&
              ref->state.offset + ref->state.size <= input.len);
}

static void try_patterns(struct slice input)
{
    CLEANUP(ignore_file_free) struct ignore_file file = {0};
    const char *path = "/a/b/a/b/a/b/a/b/a/b/a/b/c.o";

    ignore_file_parse(&file, input);
    CHECK(!ignore_match(&file, path, false) || file.patterns.count);
    ignore_file_parse(&file, S("!*.o"));
    CHECK(!ignore_match(&file, path, false));
}

static void try_setting(struct slice value)
{
    AUTO_BUF struct buf shown = {0};
    struct slice name;

    slice_split(&value, '=', &name);

    AUTO_FREE char *key = slice_dup(name);

    if (git_key_kind(key, value) != GIT_KEYS_ALL)
        CHECK(!slice_starts(name, S("alias.")) && strcmp(key, "core.fsmonitor") != 0 &&
              !slice_starts(value, S("ext::")));
    if (git_value_without_secret(&shown, key, value))
        CHECK(buf_len(&shown) <= value.len && !slice_starts(buf_slice(&shown), S("https://a:b@")));
}

static void try_record(struct slice input)
{
    static const char start[] = "keymoat record 1\ni\0c\0v\0t/\0T\0s";
    AUTO_BUF struct buf bytes = {0}, once = {0}, twice = {0};
    AUTO_RECORD struct record first, second = {0};

    buf_add(&bytes, (struct slice){start, sizeof(start)});
    buf_add(&bytes, input);
    if (!record_decode(&first, buf_slice(&bytes)))
        return;
    record_encode(&first, &once);
    CHECK(record_decode(&second, buf_slice(&once)));
    record_encode(&second, &twice);
    CHECK(same(&once, &twice));
}

FUZZ(input)
{
    try_index(input);
    try_refs(input);
    try_patterns(input);
    try_setting(input);
    try_record(input);
}
