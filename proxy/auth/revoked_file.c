#include "auth/revoked_file.h"

#include <errno.h>

#include "redact/utf16.h"

static bool add_line(struct revoked_file *revoked, struct slice line)
{
    struct token token;

    if (token_claims(line, &token))
        strings_add(&revoked->ids, token.id);
    else if (token_is_id(line))
        VEC_PUSH(revoked->ids, slice_dup(line));
    else if (slice_skip(&line, S("client ")) && token_is_client(slice_trim(line)))
        VEC_PUSH(revoked->clients, slice_dup(slice_trim(line)));
    else
        return false;
    return true;
}

bool revoked_file_read(struct revoked_file *revoked, const char *path, struct inputs *inputs,
                       struct error *error)
{
    AUTO_BUF struct buf file = {0}, decoded = {0};

    if (!inputs_read(inputs, path, REVOKED_FILE_MAX, &file, error))
        return errno == ENOENT;

    struct slice rest = buf_slice(utf16_decode(&decoded, buf_slice(&file)) ? &decoded : &file),
                 line;

    slice_skip(&rest, S("\xef\xbb\xbf"));
    for (unsigned number = 1; rest.len; number++) {
        slice_split(&rest, '\n', &line);
        line.len -= slice_ends(line, S("\r"));
        line = slice_trim(slice_take(&line, slice_find(line, '#')));
        if (line.len && !add_line(revoked, line))
            return error_set(error, "%s:%u: expected a token, a token's id, or 'client NAME'", path,
                             number);
    }
    strings_sort(&revoked->ids);
    strings_sort(&revoked->clients);
    return true;
}

bool revoked_file_covers(const struct revoked_file *revoked, const struct client_info *caller)
{
    return strings_search(&revoked->ids, caller->pass.id) ||
           strings_search(&revoked->clients, caller->client);
}

void revoked_file_pack(struct buf *out, const struct revoked_file *revoked)
{
    pack_strings(out, &revoked->ids);
    pack_strings(out, &revoked->clients);
}

void revoked_file_unpack(struct unpacker *in, struct revoked_file *revoked)
{
    unpack_strings(in, &revoked->ids);
    unpack_strings(in, &revoked->clients);
}

void revoked_file_clear(struct revoked_file *revoked)
{
    strings_free(&revoked->ids);
    strings_free(&revoked->clients);
}
