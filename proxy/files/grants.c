#include "files/grants.h"

#include <errno.h>

#include "base/path.h"
#include "base/print.h"
#include "files/repository.h"

static bool grant(struct view_builder *builder, const struct fs_rule *rule, struct strings *granted,
                  struct error *error)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;

    if (!path_resolve(&resolved, rule->path)) {
        /* A policy serves many machines, but an option was typed for this one. */
        if (errno != ENOENT || !rule->place.line)
            return source_location_error(rule->place, error, "cannot grant %s: %s", rule->path,
                                         strerror(errno));
        print_line(PRINT_NOTICE, "%s: %s does not exist, so it is not granted",
                   source_location_format(rule->place).text, resolved.end);
        return true;
    }
    if (view_is_reserved(resolved.end))
        return source_location_error(
            rule->place, error,
            "the sandbox has its own %s; grant the files or folders that are needed", resolved.end);

    /* Of two grants for one path, the wider holds. */
    if (rule->write || !strings_contain(granted, resolved.end))
        view_add(&builder->view, rule->write ? VIEW_WRITE : VIEW_READ, resolved.end, NULL);
    view_add_links(&builder->view, &resolved);
    strings_add(granted, resolved.end);
    return true;
}

/* Otherwise one run could turn ./out into a link to ~/.ssh, and the next would grant that. */
static bool check_links(const struct view_builder *builder, const struct fs_rule *rule,
                        struct error *error)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;
    const char *link =
        path_resolve(&resolved, rule->path) ? view_builder_doubtful_link(builder, &resolved) : NULL;
    const struct view_entry *around = link ? view_above(&builder->view, link) : NULL;

    return !link ||
           (!rule->write && view_is_hosts(around) && path_is_within(resolved.end, around->path)) ||
           source_location_error(
               rule->place, error,
               "%s is a link that the command could have made; if you mean to grant %s, "
               "name that",
               link, resolved.end);
}

bool grants_add(struct view_builder *builder, const struct fs_rules *rules,
                const char *state_folder, struct strings *granted, struct error *error)
{
    FOR_EACH (rule, *rules)
        if (!grant(builder, rule, granted, error))
            return false;
    if (!strings_contain(granted, builder->cwd)) {
        view_add(&builder->view, VIEW_WRITE, builder->cwd, NULL);
        strings_add(granted, builder->cwd);
    }
    repository_grant(builder, state_folder, granted);
    FOR_EACH (rule, *rules)
        if (!check_links(builder, rule, error))
            return false;
    return true;
}
