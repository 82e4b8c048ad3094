#include "project/git_index.h"

#include <openssl/evp.h>

#include "base/bounds.h"
#include "project/git.h"

/* Offsets in an entry, and other numbers of the format. */
enum {
    AT_SECONDS = 8,
    AT_MODE = 24,
    AT_SIZE = 36,
    AT_ID = 40,
    FLAG_EXTENDED = 0x4000,
    FLAG_STAGE_SHIFT = 12,
    FLAG_LENGTH_MAX = 0xfff,
    EXTENDED_SKIPPED = 0x4000,
    MODE_KIND = 0170000,
    ALIGNMENT = 8,
    NAME_BYTES_MAX = 4096,
};

size_t git_id_size(const char *repository)
{
    AUTO_BUF struct buf config = {0};

    return git_read(repository, "config", GIT_FILE_MAX, &config) &&
                   strcasestr(buf_string(&config), "objectformat = sha256")
               ? GIT_SHA256_SIZE
               : GIT_SHA1_SIZE;
}

static uint32_t take_number(struct slice *rest, size_t size)
{
    return (uint32_t)slice_big_endian(slice_take(rest, size));
}

/* Version 4 gives a name as how much to cut from the one before, and what to add. */
static size_t take_cut(struct slice *rest)
{
    uint32_t byte = take_number(rest, 1);
    size_t cut = byte & 0x7f;

    while (byte & 0x80) {
        byte = take_number(rest, 1);
        cut = (cut + 1) << 7 | (byte & 0x7f);
    }
    return cut;
}

/* Each has a name and a size, and the checksum follows the last. */
static bool take_extension(struct slice *rest, size_t id_size, struct slice *extension)
{
    struct slice header = *rest;

    slice_take(&header, 4);

    size_t size = 8 + (size_t)take_number(&header, 4);

    if (rest->len < size + id_size)
        return false;
    *extension = slice_take(rest, size);
    return true;
}

static bool has_all_entries(struct slice extensions, size_t id_size)
{
    for (struct slice extension; take_extension(&extensions, id_size, &extension);)
        if (slice_starts(extension, S("link")))
            return false;
    return extensions.len == id_size;
}

void git_index_parse(struct git_index *index)
{
    struct slice rest = buf_slice(&index->bytes);
    AUTO_BUF struct buf name = {0};

    if (!slice_skip(&rest, S("DIRC")))
        return;

    uint32_t version = take_number(&rest, 4);
    bool is_compressed = version == 4;

    for (uint32_t left = take_number(&rest, 4); left; left--) {
        size_t before = rest.len;
        struct slice ending;

        slice_take(&rest, AT_ID + index->id_size);
        if (take_number(&rest, 2) & FLAG_EXTENDED)
            slice_take(&rest, 2);

        size_t cut = is_compressed ? take_cut(&rest) : SIZE_MAX;

        name.end -= cut < buf_len(&name) ? cut : buf_len(&name);
        if (!slice_split(&rest, '\0', &ending) || buf_len(&name) + ending.len > NAME_BYTES_MAX ||
            buf_len(&index->names) > GIT_INDEX_MAX)
            return;
        buf_add(&name, ending);
        if (!is_compressed)
            slice_take(&rest, (ALIGNMENT - (before - rest.len) % ALIGNMENT) % ALIGNMENT);
        VEC_PUSH(index->entries,
                 (struct git_index_entry){buf_len(&index->bytes) - before, buf_len(&index->names)});
        buf_add(&index->names, buf_slice(&name));
        buf_add_byte(&index->names, '\0');
    }
    index->entries_end = buf_len(&index->bytes) - rest.len;
    index->is_whole = version >= 2 && version <= 4 && has_all_entries(rest, index->id_size);
}

void git_index_load(struct git_index *index, const char *git_folder, const char *repository)
{
    *index = (struct git_index){0};
    if (git_folder && git_read(git_folder, "index", GIT_INDEX_MAX, &index->bytes)) {
        index->id_size = git_id_size(repository);
        git_index_parse(index);
    }
}

void git_index_free(struct git_index *index)
{
    buf_free(&index->bytes);
    buf_free(&index->names);
    free(index->entries.items);
    *index = (struct git_index){0};
}

static const char *name_at(const struct git_index *index, size_t i)
{
    return i < index->entries.count ? buf_slice(&index->names).ptr + index->entries.items[i].name_at
                                    : "";
}

static struct slice field(const struct git_index *index, size_t i, size_t offset, size_t size)
{
    return (struct slice){buf_slice(&index->bytes).ptr + index->entries.items[i].at + offset, size};
}

static uint32_t number_at(const struct git_index *index, size_t i, size_t offset, size_t size)
{
    return (uint32_t)slice_big_endian(field(index, i, offset, size));
}

static uint32_t flags_of(const struct git_index *index, size_t i)
{
    return number_at(index, i, AT_ID + index->id_size, 2);
}

static uint32_t extended_flags_of(const struct git_index *index, size_t i)
{
    return flags_of(index, i) & FLAG_EXTENDED ? number_at(index, i, AT_ID + index->id_size + 2, 2)
                                              : 0;
}

struct git_index_item git_index_item(const struct git_index *index, size_t i)
{
    if (i >= index->entries.count)
        return (struct git_index_item){0};

    uint32_t extended = extended_flags_of(index, i);

    return (struct git_index_item){.name = name_at(index, i),
                                   .id = field(index, i, AT_ID, index->id_size),
                                   .mode = number_at(index, i, AT_MODE, 4),
                                   .size = number_at(index, i, AT_SIZE, 4),
                                   .stage = flags_of(index, i) >> FLAG_STAGE_SHIFT & 3,
                                   .is_skipped = extended & EXTENDED_SKIPPED};
}

/* A sparse index names a folder with a slash at its end. */
static bool is_sound_name(const struct git_index_item *item)
{
    struct slice rest = slice_of(item->name), part;

    rest.len -= item->is_skipped && slice_ends(rest, S("/"));
    for (bool has_more = true; has_more;) {
        has_more = slice_split(&rest, '/', &part);
        if (!part.len || (part.ptr[0] == '.' && (part.len == 1 || slice_equal(part, S("..")) ||
                                                 slice_equal_nocase(part, S(".git")))))
            return false;
    }
    return true;
}

bool git_index_is_sound(const struct git_index *index)
{
    for (size_t i = 0; index->is_whole && i < index->entries.count; i++) {
        const struct git_index_item item = git_index_item(index, i);

        if (!is_sound_name(&item) || (i && strcmp(name_at(index, i - 1), item.name) > 0))
            return false;
    }
    return index->is_whole;
}

size_t git_index_seek(const struct git_index *index, const char *path)
{
    size_t low = 0;

    for (size_t high = index->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(name_at(index, middle), path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool git_index_has(const struct git_index *index, const char *path)
{
    AUTO_FREE char *folder = mem_format("%s/", path);

    return strcmp(name_at(index, git_index_seek(index, path)), path) == 0 ||
           slice_starts(slice_of(name_at(index, git_index_seek(index, folder))), slice_of(folder));
}

bool git_index_has_as(const struct git_index *index, const char *path, uint64_t size,
                      uint64_t modified_ns)
{
    size_t i = git_index_seek(index, path);

    return i < index->entries.count && strcmp(name_at(index, i), path) == 0 &&
           slice_big_endian(field(index, i, AT_SIZE, 4)) == (uint32_t)size &&
           slice_big_endian(field(index, i, AT_SECONDS, 4)) == modified_ns / 1000000000;
}

void git_index_list_gitlinks(const struct git_index *index, struct strings *paths)
{
    for (size_t i = 0; i < index->entries.count; i++)
        if ((slice_big_endian(field(index, i, AT_MODE, 4)) & MODE_KIND) == GIT_MODE_GITLINK)
            strings_add(paths, name_at(index, i));
}

bool git_index_equal(const struct git_index *a, const struct git_index *b)
{
    if (!slice_equal(buf_slice(&a->names), buf_slice(&b->names)))
        return false;
    for (size_t i = 0; i < a->entries.count; i++)
        if (!slice_equal(field(a, i, AT_MODE, 4), field(b, i, AT_MODE, 4)) ||
            !slice_equal(field(a, i, AT_ID, a->id_size), field(b, i, AT_ID, b->id_size)))
            return false;
    return true;
}

static void add_number(struct buf *out, uint32_t number, unsigned size)
{
    while (size--)
        buf_add_byte(out, (char)(number >> 8 * size));
}

static void add_zeros(struct buf *out, size_t count)
{
    memset(buf_reserve(out, count), 0, count);
    buf_commit(out, count);
}

static void add_header(struct buf *out, uint32_t version, size_t count)
{
    buf_add(out, S("DIRC"));
    add_number(out, version, 4);
    add_number(out, (uint32_t)count, 4);
}

/* The entry began when `out` had `start` bytes. */
static void add_padded_name(struct buf *out, const char *name, size_t start)
{
    buf_add(out, slice_of(name));
    add_zeros(out, ALIGNMENT - (buf_len(out) - start) % ALIGNMENT);
}

static void add_checksum(struct buf *out, size_t id_size)
{
    unsigned char hash[GIT_SHA256_SIZE];

    if (!EVP_Digest(buf_slice(out).ptr, buf_len(out), hash, NULL,
                    id_size == GIT_SHA1_SIZE ? EVP_sha1() : EVP_sha256(), NULL))
        mem_fail();
    buf_add(out, (struct slice){(const char *)hash, id_size});
}

void git_index_write(struct buf *out, const struct git_index_items *items, size_t id_size)
{
    add_header(out, 2, items->count);
    FOR_EACH (item, *items) {
        size_t start = buf_len(out), len = strlen(item->name);

        add_zeros(out, AT_MODE);
        add_number(out, item->mode, 4);
        add_zeros(out, AT_SIZE - AT_MODE - 4);
        add_number(out, item->size, 4);
        buf_add(out, item->id);
        add_number(out,
                   item->stage << FLAG_STAGE_SHIFT |
                       (len < FLAG_LENGTH_MAX ? (uint32_t)len : FLAG_LENGTH_MAX),
                   2);
        add_padded_name(out, item->name, start);
    }
    add_checksum(out, id_size);
}

static void add_entry(struct buf *out, const struct git_index *index, size_t i, uint32_t extended,
                      bool is_compressed)
{
    size_t start = buf_len(out), at_flags = AT_ID + index->id_size;
    size_t at_name = at_flags + (flags_of(index, i) & FLAG_EXTENDED ? 4 : 2);
    size_t end = i + 1 < index->entries.count ? index->entries.items[i + 1].at : index->entries_end;

    buf_add(out, field(index, i, 0, at_flags));
    add_number(out,
               (flags_of(index, i) & ~(uint32_t)FLAG_EXTENDED) | (extended ? FLAG_EXTENDED : 0), 2);
    if (extended)
        add_number(out, extended, 2);
    if (is_compressed)
        buf_add(out, field(index, i, at_name, end - index->entries.items[i].at - at_name));
    else
        add_padded_name(out, name_at(index, i), start);
}

/* The two extensions that give offsets are left out, which costs git only time. */
void git_index_write_skipping(struct buf *out, const struct git_index *index,
                              const struct strings *names, bool is_skipped)
{
    struct slice rest = buf_slice(&index->bytes), extension;
    bool is_compressed = slice_starts(rest, S("DIRC\0\0\0\4"));
    AUTO_FREE bool *is_named = mem_alloc(index->entries.count + 1);

    FOR_EACH (name, *names) {
        size_t i = git_index_seek(index, *name);

        is_named[i] |= strcmp(name_at(index, i), *name) == 0;
    }
    add_header(out, is_compressed ? 4 : 3, index->entries.count);
    for (size_t i = 0; i < index->entries.count; i++) {
        uint32_t extended = extended_flags_of(index, i);

        if (is_named[i])
            extended =
                (extended & ~(uint32_t)EXTENDED_SKIPPED) | (is_skipped ? EXTENDED_SKIPPED : 0);
        add_entry(out, index, i, extended, is_compressed);
    }
    slice_take(&rest, index->entries_end);
    while (take_extension(&rest, index->id_size, &extension))
        if (!slice_starts(extension, S("EOIE")) && !slice_starts(extension, S("IEOT")))
            buf_add(out, extension);
    add_checksum(out, index->id_size);
}
