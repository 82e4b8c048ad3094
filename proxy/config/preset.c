#include "config/preset.h"

#include "base/escape.h"

const struct preset *preset_find(const char *name)
{
    for (const struct preset *preset = presets; preset->name; preset++)
        if (strcmp(preset->name, name) == 0)
            return preset;
    return NULL;
}

const char *preset_nearest(const char *name)
{
    struct nearest nearest = {.word = slice_of(name)};

    for (const struct preset *preset = presets; preset->name; preset++) {
        if (*name && slice_starts(slice_of(preset->name), nearest.word))
            return preset->name;
        nearest_offer(&nearest, preset->name);
    }
    return nearest.best;
}

bool preset_is_agent(const struct preset *preset)
{
    return slice_contains(preset->text, S("\nagent:"));
}

struct slice preset_summary(const struct preset *preset)
{
    struct slice text = preset->text;

    slice_skip(&text, S("# "));
    return slice_take(&text, slice_find(text, '\n'));
}
