#include "policy/session_values.h"

#include "base/ascii.h"

bool session_is_key(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != '_' &&
            (!ascii_is_alnum(text.ptr[i]) || ascii_lower(text.ptr[i]) != text.ptr[i]))
            return false;
    return text.len > 0;
}

static bool is_value(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~')
            return false;
    return text.len > 0;
}

static size_t count_keys(const struct session_values *values)
{
    size_t count = 0;

    for (size_t i = 0; i < values->len; i++)
        count += values->text[i] == '\n';
    return count;
}

static void append(struct session_values *values, struct slice text, char terminator)
{
    memcpy(values->text + values->len, text.ptr, text.len);
    values->len += (uint16_t)text.len;
    values->text[values->len++] = terminator;
}

bool session_values_add(struct session_values *values, struct slice key, struct slice value,
                        struct error *error)
{
    if (!session_is_key(key))
        return error_set(error, "a session's key takes " SESSION_KEY_RULE);
    if (session_values_get(values, key).len)
        return error_set(error, "'%.*s' is set twice", SLICE_ARG(key));
    if (!is_value(value))
        return error_set(error, "the value of '%.*s' must be printable ASCII, and not empty",
                         SLICE_ARG(key));
    if (key.len + value.len + 2 > sizeof(values->text) - values->len)
        return error_set(error, "a session's keys and values may take %d bytes in all",
                         SESSION_VALUES_MAX);
    if (count_keys(values) == SESSION_KEYS_MAX)
        return error_set(error, "a session may have up to %d keys", SESSION_KEYS_MAX);
    append(values, key, '=');
    append(values, value, '\n');
    return true;
}

void session_values_fall_back(struct session_values *values, const struct session_values *more)
{
    struct error ignored;

    for (struct slice rest = more ? session_values_all(more) : S(""), key, value;
         session_values_next(&rest, &key, &value);)
        (void)!session_values_add(values, key, value, &ignored);
}

struct slice session_values_get(const struct session_values *values, struct slice key)
{
    struct slice rest = values ? session_values_all(values) : S(""), found, value;

    while (session_values_next(&rest, &found, &value))
        if (slice_equal(found, key))
            return value;
    return S("");
}

void session_values_write(struct json_writer *json, const struct session_values *values)
{
    json_begin_object(json, "session");
    for (struct slice rest = session_values_all(values), key, value;
         session_values_next(&rest, &key, &value);) {
        json_write_name(json, key);
        json_write_text(json, NULL, value);
    }
    json_end_object(json);
}

bool session_values_next(struct slice *rest, struct slice *key, struct slice *value)
{
    return slice_split(rest, '\n', value) && slice_split(value, '=', key);
}
