/* The TOML, YAML and XML in which package managers keep their settings. What is written for the
 * tool inside reads back the same.
 *
 * Seeds: tests/unit/registry/test_formats tests/e2e/test_package_presets
 * Words: proxy/registry/toml proxy/registry/xml */
#include "registry/toml.h"
#include "registry/xml.h"
#include "registry/yaml.h"
#include "tests/fuzz/fuzz.h"
#include "tool_settings/mise_settings.h"

static void try_toml(struct slice input)
{
    AUTO_BUF struct buf first = {0}, second = {0};
    size_t line = 0;
    cJSON *tree = toml_parse(input, &line);
    AUTO_BUF struct buf picked = {0};

    mise_settings_pick(&picked, "config.toml", input);
    CHECK(tree || (line > 0 && buf_len(&picked)));
    if (!tree)
        return;
    toml_write(&first, tree);
    cJSON_Delete(tree);

    /* Written inline, an array of tables nests one level deeper, and may pass the limit. */
    tree = toml_parse(buf_slice(&first), &line);
    if (tree)
        toml_write(&second, tree);
    CHECK(!tree || slice_equal(buf_slice(&first), buf_slice(&second)));
    cJSON_Delete(tree);
}

static void try_yaml(struct slice input)
{
    const char *problem = NULL;
    size_t line = 0;
    cJSON *tree = yaml_parse_mapping(input, &line, &problem);

    CHECK(tree ? cJSON_IsObject(tree) : line > 0 && problem);
    cJSON_Delete(tree);
}

static void try_xml(struct slice input)
{
    struct xml_element element;

    for (struct slice rest = input; xml_take_element(&rest, &element);) {
        AUTO_BUF struct buf text = {0}, written = {0}, again = {0};

        CHECK(element.content.len < input.len);
        xml_add_text(&text, element.content);
        xml_write_element(&written, S("a"), buf_slice(&text));
        xml_add_text(&again, xml_child(buf_slice(&written), "a"));
        CHECK(slice_equal(buf_slice(&text), buf_slice(&again)));
    }
}

FUZZ(input)
{
    try_toml(input);
    try_yaml(input);
    try_xml(input);
}
