#include "auth/token_keys.h"

#include "redact/utf16.h"

bool token_keys_read(struct inputs *inputs, const char *path, struct token_keys *keys,
                     struct error *error)
{
    CLEANUP(buf_wipe) struct buf file = {0}, decoded = {0};

    if (!inputs_read(inputs, path, KEY_FILE_MAX, &file, error))
        return false;

    struct slice rest = buf_slice(utf16_decode(&decoded, buf_slice(&file)) ? &decoded : &file),
                 line;

    token_keys_wipe(keys);
    slice_skip(&rest, S("\xef\xbb\xbf"));
    for (unsigned number = 1; rest.len; number++) {
        slice_split(&rest, '\n', &line);
        line.len -= slice_ends(line, S("\r"));
        line = slice_trim(slice_take(&line, slice_find(line, '#')));
        if (!line.len)
            continue;
        if (keys->count == TOKEN_KEYS_MAX)
            return error_set(error, "%s has more than the limit of %d keys; remove the oldest",
                             path, TOKEN_KEYS_MAX);
        if (!keyfile_parse(line, &keys->items[keys->count++]))
            return error_set(error,
                             "%s:%u does not hold 64 hex digits: mend that line, or remove the "
                             "file to have a new key made",
                             path, number);
    }
    return keys->count ||
           error_set(error, "%s does not hold 64 hex digits: remove it to have a new key made",
                     path);
}

void token_keys_wipe(struct token_keys *keys)
{
    explicit_bzero(keys, sizeof(*keys));
}
