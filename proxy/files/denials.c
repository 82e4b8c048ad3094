#include "files/denials.h"

#include <dirent.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/path.h"
#include "base/print.h"
#include "files/repository.h"

static bool compile(struct denial *denial, struct slice pattern, struct error *error)
{
    AUTO_BUF struct buf encoded = {0};

    pattern.len -= slice_ends(pattern, S("/"));
    denial->levels = slice_contains(pattern, S("**")) ? SIZE_MAX : 0;
    for (size_t i = 0; denial->levels != SIZE_MAX && i < pattern.len; i++)
        denial->levels += pattern.ptr[i] == '/';
    for (struct slice literal; pattern.len;) {
        bool has_star = slice_split(&pattern, '*', &literal);

        glob_add_literal(&encoded, literal);
        buf_add(&encoded, has_star ? S("*") : S(""));
    }
    return glob_compile(buf_slice(&encoded), &denial->rest, error);
}

static const char *below_folder(const struct denial *denial, const char *path)
{
    return path + (strcmp(denial->folder, "/") == 0 ? 0 : strlen(denial->folder));
}

static bool matches(const struct denial *denial, const char *path)
{
    if (!denial->rest.len)
        return strcmp(path, denial->folder) == 0;
    return path_is_within(path, denial->folder) && strcmp(path, denial->folder) != 0 &&
           glob_matches(&denial->rest, slice_of(below_folder(denial, path)));
}

struct search {
    const struct view_builder *builder;
    const struct denial *denial;
    struct strings *found;
};

static bool leads_to_view(const struct view_builder *builder, const char *path)
{
    FOR_EACH (entry, builder->view)
        if (view_is_hosts(entry) &&
            (path_is_within(entry->path, path) || path_is_within(path, entry->path)))
            return true;
    return false;
}

static bool visit(void *context, const char *folder, const char *name, unsigned char type)
{
    struct search *search = context;
    AUTO_FREE char *path = mem_format("%s/%s", folder[1] ? folder + (folder[1] == '/') : "", name);
    size_t level = 0;

    if (matches(search->denial, path)) {
        if (leads_to_view(search->builder, path))
            strings_add(search->found, path);
        return false;
    }
    for (const char *at = below_folder(search->denial, path); *at; at++)
        level += *at == '/';
    if (type != DT_DIR || level >= search->denial->levels || !leads_to_view(search->builder, path))
        return false;

    /* One that cannot be searched may hold a match. */
    if (access(path, R_OK | X_OK) != 0 && view_is_hosts(view_above(&search->builder->view, path)))
        strings_add(search->found, path);
    return true;
}

static bool hide(struct view_builder *builder, const struct project *project,
                 const struct fs_rule *rule, const char *path, bool *has_warned,
                 struct error *error)
{
    AUTO_FREE char *real = path_real(path);

    if (real && !*has_warned && (*has_warned = repository_tracks(project, real)))
        print_line(PRINT_NOTICE,
                   "%s: git tracks %s, so it can still be read from the repository; git passes "
                   "over it until the run ends, outside too",
                   source_location_format(rule->place).text, real);
    return view_builder_hide(builder, path, error) || source_location_prefix(rule->place, error);
}

static bool apply(struct denials *denials, struct view_builder *builder,
                  const struct project *project, const struct fs_rule *rule, struct error *error)
{
    const char *star = strchr(rule->path, '*');
    const char *slash = star ? memrchr(rule->path, '/', (size_t)(star - rule->path)) : NULL;
    AUTO_FREE char *stem =
        star ? mem_format("%.*s/", (int)(slash - rule->path), rule->path) : mem_strdup(rule->path);
    CLEANUP(strings_free) struct strings found = {0};
    AUTO_RESOLVED_PATH struct resolved_path resolved;
    bool exists = path_resolve(&resolved, stem), has_warned = false;
    const struct view_entry *now = view_at(&builder->view, resolved.end);

    if (path_is_within(resolved.end, "/proc")) {
        print_line(PRINT_NOTICE, "%s: the sandbox has its own /proc, and nothing in that is hidden",
                   source_location_format(rule->place).text);
        return true;
    }
    VEC_PUSH(*denials, (struct denial){.folder = path_destination(stem)});

    struct denial *denial = &denials->items[denials->count - 1];

    if (star && !compile(denial, slice_of(slash), error))
        return source_location_prefix(rule->place, error);
    if (star && exists)
        dir_walk(resolved.end, SIZE_MAX, visit, &(struct search){builder, denial, &found});
    else if (!star)
        strings_add(&found, rule->path);

    bool may_matter =
        (now && now->kind == VIEW_MASK) || view_is_hosts(now) ||
        (leads_to_view(builder, resolved.end) && (found.count || denial->levels == SIZE_MAX));

    if (rule->is_relative && !may_matter)
        return source_location_error(
            rule->place, error,
            "this means %s, beside the policy, which is not granted; for a path in "
            "the working folder, write ${CWD}/ before it",
            rule->path);
    if ((!exists || !found.count) && view_is_hosts(now))
        print_line(PRINT_NOTICE, "%s: %s %s, and will not be hidden until just after it appears",
                   source_location_format(rule->place).text, rule->path,
                   star ? "matches nothing" : "does not exist");
    FOR_EACH (path, found)
        if (!hide(builder, project, rule, *path, &has_warned, error))
            return false;
    return true;
}

bool denials_apply(struct denials *denials, struct view_builder *builder,
                   const struct project *project, const struct fs_rules *rules, struct error *error)
{
    FOR_EACH (rule, *rules)
        if (!apply(denials, builder, project, rule, error))
            return false;
    return true;
}

bool denials_match(const struct denials *denials, const char *path)
{
    FOR_EACH (denial, *denials)
        if (matches(denial, path))
            return true;
    return false;
}

bool denials_cover(const struct denials *denials, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);

    return denials_match(denials, path) ||
           (strcmp(parent, "/") != 0 && denials_cover(denials, parent));
}

void denials_free(struct denials *denials)
{
    FOR_EACH (denial, *denials) {
        free(denial->folder);
        glob_free(&denial->rest);
    }
    free(denials->items);
}
