#include "policy/source_location.h"

#include "base/slice.h"

#include <stdarg.h>
#include <stdio.h>

struct source_location_text source_location_format(struct source_location place)
{
    struct source_location_text formatted;

    if (place.line)
        snprintf(formatted.text, sizeof(formatted.text), "%.480s:%u:%u", place.file, place.line,
                 place.column);
    else
        snprintf(formatted.text, sizeof(formatted.text), "%.480s", place.file);
    return formatted;
}

bool source_location_is_preset(struct source_location place)
{
    return slice_starts(slice_of(place.file), S("preset "));
}

bool source_location_error(struct source_location place, struct error *error, const char *format,
                           ...)
{
    struct error what;
    va_list args;

    va_start(args, format);
    vsnprintf(what.text, sizeof(what.text), format, args);
    va_end(args);
    return error_set(error, "%s: %s", source_location_format(place).text, what.text);
}

bool source_location_prefix(struct source_location place, struct error *error)
{
    return source_location_error(place, error, "%s", error->text);
}
