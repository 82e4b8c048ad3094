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

static size_t count_presets(void)
{
    size_t count = 0;

    while (presets[count].name)
        count++;
    return count;
}

const struct parsed_preset *preset_parse(const struct preset *preset)
{
    static struct parsed_preset *all;
    struct error error;

    if (!all)
        all = mem_alloc(count_presets() * sizeof(*all));

    struct parsed_preset *parsed = &all[preset - presets];

    if (parsed->label)
        return parsed;
    parsed->label = mem_format("preset %s", preset->name);
    if (!document_parse(&parsed->tree, preset->text, parsed->label, &(struct document_size){0},
                        &error) ||
        !parsed->tree.root)
        abort(); /* the text is the program's own */
    return parsed;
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
