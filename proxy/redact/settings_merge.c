/* settings_unmask(): a three-way merge of entries.
 *
 * The entries that were shown are paired with the edited ones, and with the real ones as they would
 * be shown now. One that is in all three is merged part by part. The others were added or removed
 * by one side. A real value is only ever written into the entry that it came from. */
#include "base/ascii.h"
#include "redact/settings_file.h"
#include "redact/settings_masked.h"
#include "redact/url_parts.h"
#include "redact/utf16.h"

#define UNPAIRED SIZE_MAX

struct version {
    struct setting_list settings;
    const struct strings *masked; /* each entry's masked text; NULL unless this is the real file */
    struct setting_list seen;     /* the entries parsed from the masked text; or empty */
    bool has_bom;
};

/* For each entry of two versions, the index of its counterpart in the other. */
struct pairing {
    size_t *forward, *back;
};

struct merge {
    const char *path;
    struct version shown, edited, real;
    struct pairing to_edited, to_real;
    struct pairing edited_to_real; /* pairs only the lines that are identical */
    struct buf text;
    struct slice line_break;
    bool lacks_break; /* the last entry written was the last of its file, and had none */
};

/* From the surest way of recognising an entry to the least sure. */
enum likeness {
    SAME_TEXT,
    SAME_VALUE,
    SAME_PLACEHOLDER,
    SAME_KEY_AND_STATE,
    SAME_KEY,
};

struct fingerprint {
    uint64_t hash;
    size_t index;
};

struct fingerprints {
    struct fingerprint *items;
    size_t count;
};

static struct slice text_at(const struct version *version, size_t i)
{
    return version->masked ? slice_of(version->masked->items[i]) : version->settings.items[i].text;
}

static bool has_words(struct slice text)
{
    while (text.len && !ascii_is_alnum(text.ptr[0]))
        slice_take(&text, 1);
    return text.len > 0;
}

/* False if the entry cannot be recognised in that way. */
static bool fingerprint_entry(const struct version *version, size_t i, enum likeness likeness,
                              uint64_t *hash)
{
    const struct setting *setting =
        &(version->seen.count == version->settings.count ? &version->seen : &version->settings)
             ->items[i];
    AUTO_SPANS struct spans masks = {0};

    *hash = settings_hash(setting->scope, likeness == SAME_TEXT ? S("") : setting->key);
    switch (likeness) {
    case SAME_TEXT:
        *hash = settings_hash(*hash, text_at(version, i));
        return has_words(text_at(version, i));
    case SAME_VALUE:
        *hash = settings_hash(*hash, setting->value);
        break;
    case SAME_PLACEHOLDER:
        setting_find_masks(text_at(version, i), &masks);
        *hash = settings_hash(*hash, masks.count ? masks.items[0] : S(""));
        return masks.count > 0;
    case SAME_KEY_AND_STATE:
        *hash += setting->is_comment;
        break;
    default:
        break;
    }
    return setting->key.len > 0;
}

static int compare_fingerprints(const void *left, const void *right)
{
    const struct fingerprint *a = left, *b = right;

    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static struct fingerprints list_unpaired(const struct version *version, const size_t *pairs,
                                         enum likeness likeness)
{
    struct fingerprints fingerprints = {0};

    for (size_t i = 0; i < version->settings.count; i++) {
        struct fingerprint fingerprint = {.index = i};

        if (pairs[i] == UNPAIRED && fingerprint_entry(version, i, likeness, &fingerprint.hash))
            VEC_PUSH(fingerprints, fingerprint);
    }
    VEC_SORT(fingerprints, compare_fingerprints);
    return fingerprints;
}

static void join(struct pairing *pairing, size_t from, size_t to)
{
    pairing->forward[from] = to;
    pairing->back[to] = from;
}

static void pair_alike(struct pairing *pairing, const struct version *from,
                       const struct version *to, enum likeness likeness)
{
    struct fingerprints a = list_unpaired(from, pairing->forward, likeness);
    struct fingerprints b = list_unpaired(to, pairing->back, likeness);

    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        if (a.items[i].hash == b.items[j].hash)
            join(pairing, a.items[i++].index, b.items[j++].index);
        else if (a.items[i].hash < b.items[j].hash)
            i++;
        else
            j++;
    }
    free(a.items);
    free(b.items);
}

/* Blank lines and brackets all look alike, so pair them by the entry before or after them. */
static void pair_neighbours(struct pairing *pairing, const struct version *from,
                            const struct version *to, bool is_backwards)
{
    size_t count = from->settings.count, step = is_backwards ? SIZE_MAX : 1;
    size_t j = is_backwards ? to->settings.count - 1 : 0;

    for (size_t i = is_backwards ? count - 1 : 0; i < count; i += step) {
        if (pairing->forward[i] == UNPAIRED && j < to->settings.count &&
            pairing->back[j] == UNPAIRED && !from->settings.items[i].key.len &&
            slice_equal(text_at(from, i), text_at(to, j)))
            join(pairing, i, j);
        if (pairing->forward[i] != UNPAIRED)
            j = pairing->forward[i] + step;
    }
}

static size_t *new_unpaired(const struct version *version)
{
    size_t size = (version->settings.count + 1) * sizeof(size_t);

    return memset(mem_alloc(size), 0xff, size);
}

static struct pairing pair(const struct version *from, const struct version *to, enum likeness last)
{
    struct pairing pairing = {new_unpaired(from), new_unpaired(to)};

    for (enum likeness likeness = SAME_TEXT; likeness <= last; likeness++)
        pair_alike(&pairing, from, to, likeness);
    if (last != SAME_TEXT) {
        pair_neighbours(&pairing, from, to, false);
        pair_neighbours(&pairing, from, to, true);
    }
    return pairing;
}

static void pairing_free(struct pairing *pairing)
{
    free(pairing->forward);
    free(pairing->back);
}

static void start_entry(struct merge *merge)
{
    if (merge->lacks_break)
        buf_add(&merge->text, merge->line_break);
}

static void copy_entry(struct merge *merge, const struct version *version, size_t i)
{
    const struct setting *setting = &version->settings.items[i];

    start_entry(merge);
    buf_add(&merge->text, setting->text);
    buf_add(&merge->text, setting->end);
    merge->lacks_break = !setting->end.len && i + 1 == version->settings.count;
}

static bool lies_in(struct slice part, struct slice whole)
{
    return part.ptr >= whole.ptr && slice_end(part) <= slice_end(whole);
}

/* The text before a placeholder that says what it is for: `password=`, or else just one byte. In a
 * line with no key, it is everything before the placeholder. */
static struct slice label_of(struct slice mask, struct slice part, bool has_key)
{
    const char *start = has_key && mask.ptr > part.ptr ? mask.ptr - 1 : part.ptr;

    if (has_key && *start == '=')
        while (start > part.ptr && ascii_is_alnum(start[-1]))
            start--;
    return slice_between(start, mask.ptr);
}

/* Append the password of the URL that a value is, if it has one. */
static void find_url_password(struct slice quoted, struct spans *found)
{
    struct url_parts url;

    if (!slice_skip(&quoted, S("\"")))
        slice_skip(&quoted, S("'"));
    if (url_take(&quoted, &url) && url.password.len)
        VEC_PUSH(*found, url.password);
}

/* Write a part that was edited, with the real secrets in place of its own placeholders. Each is
 * put back at most once, and in the order that they had. `restored` gets them. */
static void add_restored(struct buf *out, struct slice edited, struct slice shown,
                         struct slice real, const struct setting *source, struct spans *restored)
{
    AUTO_SPANS struct spans all = {0};
    AUTO_SPANS struct spans secrets = {0};
    AUTO_SPANS struct spans own = {0};
    AUTO_SPANS struct spans found = {0};
    const char *done = edited.ptr;
    size_t next = 0;

    setting_find_masks(shown, &own);

    /* A URL that was shown with no mask had a credential's placeholder for its password. */
    bool is_bound = own.count == 0 && !slice_equal(shown, real);

    if (is_bound) {
        find_url_password(shown, &own);
        find_url_password(real, &all);
    } else {
        setting_find_secrets(source, &all);
    }
    FOR_EACH (secret, all)
        if (lies_in(*secret, real))
            VEC_PUSH(secrets, *secret);
    if (own.count == secrets.count && setting_hash_hosts(edited) == setting_hash_hosts(shown))
        (is_bound ? find_url_password : setting_find_masks)(edited, &found);
    FOR_EACH (mask, found) {
        for (size_t i = next; i < own.count && i < secrets.count; i++) {
            if (!slice_equal(*mask, own.items[i]) ||
                !slice_equal(label_of(*mask, edited, source->key.len),
                             label_of(own.items[i], shown, source->key.len)))
                continue;
            buf_add(out, slice_between(done, mask->ptr));
            buf_add(out, secrets.items[i]);
            VEC_PUSH(*restored, secrets.items[i]);
            done = slice_end(*mask);
            next = i + 1;
            break;
        }
    }
    buf_add(out, slice_between(done, slice_end(edited)));
}

/* Append the real value. If an entry of several lines has been commented out, each line gains a
 * '#'. If it has been uncommented, each loses one. */
static void add_real_value(struct buf *out, const struct setting *real, bool is_comment)
{
    for (struct slice rest = real->quoted, line; rest.len;) {
        bool has_more = slice_split(&rest, '\n', &line);

        buf_add(out, line);
        buf_add(out, has_more ? S("\n") : S(""));
        if (has_more && is_comment && !real->is_comment)
            buf_add(out, S("# "));
        if (has_more && !is_comment && real->is_comment && slice_skip(&rest, S("#")))
            slice_skip(&rest, S(" "));
    }
}

/* An edit must not move a secret to where the next run would show it. */
static bool would_be_masked(const struct merge *merge, struct slice entry,
                            const struct spans *restored)
{
    AUTO_SETTING_LIST struct setting_list settings = {0};
    AUTO_SPANS struct spans secrets = {0};
    size_t count = 0;

    settings_parse(&settings, merge->path, entry);
    FOR_EACH (setting, settings)
        setting_find_secrets(setting, &secrets);
    FOR_EACH (secret, secrets)
        count += count < restored->count && slice_equal(*secret, restored->items[count]);
    return count == restored->count;
}

/* If not `may_restore`, a part that was edited keeps its placeholders. */
static bool add_parts(struct merge *merge, const struct setting *edited,
                      const struct setting *shown, const struct setting *real, bool may_restore)
{
    const struct slice parts[][3] = {
        {edited->head, shown->head, real->head},
        {edited->quoted, shown->quoted, real->quoted},
        {edited->tail, shown->tail, real->tail},
    };
    bool is_comment =
        slice_equal(edited->head, shown->head) ? real->is_comment : edited->is_comment;
    bool keeps_value =
        slice_equal(edited->quoted, shown->quoted) ||
        (slice_equal(edited->value, shown->value) && !slice_equal(shown->value, real->value));
    AUTO_SPANS struct spans restored = {0};
    size_t start = buf_len(&merge->text);

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (i == 1 && keeps_value)
            add_real_value(&merge->text, real, is_comment);
        else if (slice_equal(parts[i][0], parts[i][1]))
            buf_add(&merge->text, parts[i][2]);
        else if (may_restore)
            add_restored(&merge->text, parts[i][0], parts[i][1], parts[i][2], real, &restored);
        else
            buf_add(&merge->text, parts[i][0]);
    }

    struct slice entry = buf_slice(&merge->text);

    slice_take(&entry, start);
    if (!restored.count || would_be_masked(merge, entry, &restored))
        return true;
    merge->text.end -= entry.len;
    return false;
}

static void merge_entry(struct merge *merge, size_t i)
{
    size_t e = merge->to_edited.forward[i], r = merge->to_real.forward[i];
    const struct setting *shown = &merge->shown.settings.items[i];
    const struct setting *edited = &merge->edited.settings.items[e];
    const struct setting *real = &merge->real.settings.items[r];
    bool is_real_end = slice_equal(edited->end, shown->end);
    struct slice end = is_real_end ? real->end : edited->end;

    start_entry(merge);
    if (slice_equal(edited->text, shown->text))
        buf_add(&merge->text, real->text);
    else if (!add_parts(merge, edited, shown, real, true))
        add_parts(merge, edited, shown, real, false);
    buf_add(&merge->text, end);
    merge->lacks_break = !end.len && (is_real_end ? r + 1 == merge->real.settings.count
                                                  : e + 1 == merge->edited.settings.count);
}

/* Whether all three versions have the shown entry `i`, which may be UNPAIRED. */
static bool is_kept(const struct merge *merge, size_t i)
{
    return i != UNPAIRED && merge->to_edited.forward[i] != UNPAIRED &&
           merge->to_real.forward[i] != UNPAIRED;
}

/* Copy what the user added from `r` on, up to the next kept entry. Returns where it stopped. */
static size_t add_user_entries(struct merge *merge, size_t r, bool stops_at_heading)
{
    for (; r < merge->real.settings.count && !is_kept(merge, merge->to_real.back[r]); r++) {
        if (stops_at_heading && merge->real.settings.items[r].is_heading)
            break;
        if (merge->to_real.back[r] == UNPAIRED)
            copy_entry(merge, &merge->real, r);
    }
    return r;
}

/* Copy what each side added after a kept entry, in an order that leaves each line in its own
 * section. */
static void add_new_entries(struct merge *merge, size_t e, size_t r)
{
    r = add_user_entries(merge, r, true);
    for (; e < merge->edited.settings.count && !is_kept(merge, merge->to_edited.back[e]); e++) {
        const struct setting *setting = &merge->edited.settings.items[e];
        size_t i = merge->to_edited.back[e], same_in_real = merge->edited_to_real.forward[e];
        bool is_added_twice =
            same_in_real != UNPAIRED && merge->to_real.back[same_in_real] == UNPAIRED &&
            setting->key.len &&
            slice_equal(setting->text, merge->real.settings.items[same_in_real].text);

        /* What the user removed stays removed, unless it was edited too. */
        if (i == UNPAIRED ? !is_added_twice
                          : !slice_equal(setting->text, text_at(&merge->shown, i)))
            copy_entry(merge, &merge->edited, e);
    }
    add_user_entries(merge, r, false);
}

static bool is_in_order(const struct pairing *pairing, const struct version *version)
{
    for (size_t j = 0, least = 0; j < version->settings.count; j++) {
        if (pairing->back[j] == UNPAIRED)
            continue;
        if (pairing->back[j] < least)
            return false;
        least = pairing->back[j];
    }
    return true;
}

/* The entries come in the edited order, unless the user has moved some. */
static void merge_entries(struct merge *merge)
{
    bool follows_edited = is_in_order(&merge->to_real, &merge->real);
    const size_t *order = follows_edited ? merge->to_edited.back : merge->to_real.back;
    size_t count = (follows_edited ? &merge->edited : &merge->real)->settings.count;

    add_new_entries(merge, 0, 0);
    for (size_t j = 0; j < count; j++) {
        if (!is_kept(merge, order[j]))
            continue;
        merge_entry(merge, order[j]);
        add_new_entries(merge, merge->to_edited.forward[order[j]] + 1,
                        merge->to_real.forward[order[j]] + 1);
    }
}

/* A file that had no secrets was shown as it was, and so perhaps as UTF-16. */
static struct version read_version(const char *path, struct slice text, struct buf *decoded)
{
    struct version version = {0};

    if (utf16_decode(decoded, text))
        text = buf_slice(decoded);
    version.has_bom = slice_skip(&text, S(UTF8_BOM));
    settings_parse(&version.settings, path, text);
    return version;
}

void settings_unmask(struct buf *out, const char *path, struct slice edited, struct slice shown,
                     struct slice real)
{
    AUTO_MASKED_FILE struct masked_file file = {0};
    AUTO_BUF struct buf shown_text = {0};
    AUTO_BUF struct buf edited_text = {0};
    AUTO_BUF struct buf masked_text = {0};

    if (slice_equal(edited, shown)) {
        buf_add(out, real);
        return;
    }
    masked_file_read(&file, path, real, NULL);

    struct merge merge = {
        .path = path,
        .shown = read_version(path, shown, &shown_text),
        .edited = read_version(path, edited, &edited_text),
        .real = {.settings = file.settings, .masked = &file.texts},
        .line_break = slice_contains(shown, S("\r\n")) ? S("\r\n") : S("\n"),
    };

    /* A key or a heading may have had a part masked. */
    masked_file_add_text(&masked_text, &file);
    settings_parse(&merge.real.seen, path, buf_slice(&masked_text));
    merge.to_edited = pair(&merge.shown, &merge.edited, SAME_KEY);
    merge.to_real = pair(&merge.shown, &merge.real, SAME_KEY);
    merge.edited_to_real = pair(&merge.edited, &merge.real, SAME_TEXT);
    if (merge.edited.has_bom == merge.shown.has_bom ? file.has_bom : merge.edited.has_bom)
        buf_add(&merge.text, S(UTF8_BOM));
    merge_entries(&merge);
    if (file.is_utf16)
        utf16_encode(out, buf_slice(&merge.text), real);
    else
        buf_add(out, buf_slice(&merge.text));
    buf_wipe(&merge.text);
    pairing_free(&merge.to_edited);
    pairing_free(&merge.to_real);
    pairing_free(&merge.edited_to_real);
    setting_list_free(&merge.real.seen);
    setting_list_free(&merge.shown.settings);
    setting_list_free(&merge.edited.settings);
}
