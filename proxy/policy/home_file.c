#include "policy/home_file.h"

#include "redact/variables.h"

bool home_file_applies(const struct home_file *file, const struct strings *placeholders)
{
    return !file->with || variables_find(placeholders, slice_of(file->with));
}

size_t home_file_take_length(struct slice *variable)
{
    struct slice rest = *variable, name;
    uint64_t length;

    if (!slice_split(&rest, ':', &name) || !slice_to_number(rest, UINT16_MAX, &length))
        return SIZE_MAX;
    *variable = name;
    return length;
}

static bool fill_in(struct buf *out, const char *text, const struct strings *placeholders)
{
    struct slice rest = slice_of(text), before, name;

    while (home_file_split(&rest, &before, &name)) {
        size_t wanted = home_file_take_length(&name);
        char **variable = variables_find(placeholders, name);

        if (!variable)
            return false;

        const char *value = *variable + name.len + 1;

        buf_format(out, "%.*s%s", SLICE_ARG(before),
                   strlen(value) > wanted ? value + strlen(value) - wanted : value);
    }
    buf_add(out, before);
    return true;
}

bool home_file_fill_in(struct buf *out, const struct home_file *file,
                       const struct strings *placeholders)
{
    return fill_in(out, file->text, placeholders);
}

bool home_file_fill_in_variable(struct buf *out, const char *variable,
                                const struct strings *placeholders, bool *is_filled)
{
    *is_filled = strstr(variable, "{placeholder:") != NULL;
    return fill_in(out, variable, placeholders);
}

bool home_file_is_path(struct slice path)
{
    struct slice part;

    for (bool has_more = true; has_more;) {
        has_more = slice_split(&path, '/', &part);
        if (part.len == 0 || slice_equal(part, S(".")) || slice_equal(part, S("..")))
            return false;
    }
    return true;
}
