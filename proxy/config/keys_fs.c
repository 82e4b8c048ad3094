/* `fs` and `sandbox`, --read, --write and --deny. */
#include <unistd.h>

#include "base/path.h"
#include "config/schema.h"

/* Take `name` if it is the whole first part of the path. */
static bool take_start(struct slice *path, struct slice name)
{
    struct slice rest = *path;

    if (!slice_skip(&rest, name) || (rest.len && rest.ptr[0] != '/'))
        return false;
    *path = rest;
    return true;
}

static char *expand(struct loader *loader, struct slice path, struct source_location place)
{
    const char *cwd = loader->bundle->real_cwd;

    if (take_start(&path, S("~")) || take_start(&path, S("${HOME}"))) {
        AUTO_FREE char *short_form = mem_format("~/.%.*s", SLICE_ARG(path));

        return loader_absolute_path(loader, short_form, place);
    }
    if (slice_starts(path, S("/")))
        return slice_dup(path);

    bool is_in_cwd = take_start(&path, S("${CWD}"));

    if (!is_in_cwd && (slice_starts(path, S("$")) || slice_starts(path, S("~")))) {
        source_location_error(
            place, loader->error,
            "a path may start with ${CWD}, ${HOME}, ${TMPDIR} or ~, but not as '%.*s' does",
            EXCERPT_ARG(path));
        return NULL;
    }
    if (!is_in_cwd && loader->document) {
        AUTO_FREE char *relative = slice_dup(path);

        return loader_absolute_path(loader, relative, place);
    }
    if (cwd)
        return mem_format("%s%s%.*s", cwd, is_in_cwd ? "" : "/", SLICE_ARG(path));
    source_location_error(place, loader->error,
                          "cannot find the working folder; change to one that exists");
    return NULL;
}

static bool add_rule(struct loader *loader, struct fs_rules *rules, struct fs_rule rule)
{
    struct slice path = slice_of(rule.path);

    if (slice_ends(path, S("/**")))
        path.len -= 2;
    if (!path.len)
        return source_location_error(rule.place, loader->error, "the path is empty");
    if (slice_contains(path, S("*")) && rules != &loader->config->sandbox.fs.deny)
        return source_location_error(
            rule.place, loader->error,
            "'%.160s' has a wildcard, and a grant takes only a final /**; name each "
            "file, or their folder",
            rule.path);
    if (slice_contains(path, S("***")))
        return source_location_error(rule.place, loader->error,
                                     "'***' means nothing; write '*' or '**'");
    if (slice_contains((struct slice){path.ptr + 1, path.len - 1}, S("${")))
        return source_location_error(rule.place, loader->error, "a variable can only start a path");

    /* It is the sandbox's own: writable, and with nothing in it to hide. */
    if (take_start(&path, S("${TMPDIR}")))
        return true;

    /* A project's policy means the project's files, even those that a run in a subfolder lacks. */
    rule.is_relative =
        loader->document && !loader->source->project_file && !strchr("/~$", path.ptr[0]);
    if (!(rule.path = expand(loader, path, rule.place)))
        return false;
    VEC_PUSH(*rules, rule);
    return true;
}

struct entry {
    char *path;
    bool read, write;
};

static bool borrow_text(UNUSED struct loader *loader, const struct node *node, void *target)
{
    *(char **)target = node->text;
    return true;
}

/* An entry is a mapping, or just its path. */
static bool read_entry(struct loader *loader, const struct node *node, const char *what,
                       const struct key *keys, struct fs_rules *rules)
{
    struct entry entry = {.path = node->text, .read = true};

    if (node->kind == NODE_NULL)
        return schema_fail(loader, node, "%s is empty, as YAML reads a bare ~; for HOME, write ~/",
                           what);
    if (node->kind != NODE_TEXT && !schema_read(loader, node, what, keys, &entry))
        return false;
    if (!entry.read)
        return schema_fail(loader, node,
                           "whatever is allowed can be read; to hide a path, list it under 'deny'");
    return add_rule(
        loader, rules,
        (struct fs_rule){.path = entry.path, .write = entry.write, .place = node->place});
}

static bool read_allow(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"path", borrow_text, offsetof(struct entry, path), KEY_TEXT | KEY_REQUIRED},
        {"read", schema_read_bool, offsetof(struct entry, read), KEY_TEXT},
        {"write", schema_read_bool, offsetof(struct entry, write), KEY_TEXT},
        {0},
    };

    return read_entry(loader, node, "an entry of 'fs.allow'", keys, target);
}

static bool read_deny(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"path", borrow_text, offsetof(struct entry, path), KEY_TEXT | KEY_REQUIRED},
        {0},
    };

    return read_entry(loader, node, "an entry of 'fs.deny'", keys, target);
}

/* Order never matters, so two files that set one thing must agree. */
static bool settle(struct loader *loader, const struct node *node, const char *name, bool differs,
                   struct source_location *earlier)
{
    if (earlier->file && differs)
        return schema_fail(loader, node, "'%s' has another value at %s", name,
                           source_location_format(*earlier).text);
    *earlier = node->place;
    return true;
}

static bool read_git(struct loader *loader, const struct node *node, void *target)
{
    static const char *const names[] = {
        [FS_GIT_PROTECT] = "protect",
        [FS_GIT_READONLY] = "readonly",
        [FS_GIT_WRITABLE] = "writable",
    };
    struct fs_policy *fs = target;
    enum fs_git before = fs->git;

    for (size_t mode = 0; mode < COUNT_OF(names); mode++)
        if (strcmp(node->text, names[mode]) == 0) {
            fs->git = (enum fs_git)mode;
            return settle(loader, node, "git", fs->git != before, &fs->git_place);
        }
    return schema_fail(loader, node, "'git' is protect, readonly or writable, not '%.64s'",
                       node->text);
}

static bool read_secrets(struct loader *loader, const struct node *node, void *target)
{
    struct fs_policy *fs = target;
    bool before = fs->shows_secrets;

    fs->shows_secrets = strcmp(node->text, "show") == 0;
    if (!fs->shows_secrets && strcmp(node->text, "mask") != 0)
        return schema_fail(loader, node, "'secrets' is mask or show, not '%.64s'", node->text);
    return settle(loader, node, "secrets", fs->shows_secrets != before, &fs->secrets_place);
}

static bool read_nested(struct loader *loader, const struct node *node, void *target)
{
    struct fs_policy *fs = target;
    bool before = fs->nested;

    return schema_read_bool(loader, node, &fs->nested) &&
           settle(loader, node, "nested", fs->nested != before, &fs->nested_place);
}

static bool read_observe(struct loader *loader, const struct node *node, void *target)
{
    struct fs_policy *fs = target;
    bool observes = true, before = fs->is_unobserved;
    bool is_read = schema_read_bool(loader, node, &observes);

    fs->is_unobserved = !observes;
    return is_read &&
           settle(loader, node, "observe", fs->is_unobserved != before, &fs->observe_place);
}

bool keys_read_fs(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"allow", read_allow, offsetof(struct fs_policy, allow), KEY_LIST},
        {"deny", read_deny, offsetof(struct fs_policy, deny), KEY_LIST},
        {"git", read_git, 0, KEY_TEXT},
        {"secrets", read_secrets, 0, KEY_TEXT},
        {0},
    };

    return schema_read(loader, node, "'fs'", keys, target);
}

bool keys_read_sandbox(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"nested", read_nested, 0, KEY_TEXT},
        {"observe", read_observe, 0, KEY_TEXT},
        {0},
    };

    return schema_read(loader, node, "'sandbox'", keys, target);
}

bool loader_add_grants(struct loader *loader, const struct policy_options *options)
{
    struct fs_rules *rules = &loader->config->sandbox.fs.allow;

    FOR_EACH (path, options->reads)
        if (!add_rule(loader, rules, (struct fs_rule){.path = *path, .place.file = "--read"}))
            return false;
    FOR_EACH (path, options->writes)
        if (!add_rule(loader, rules,
                      (struct fs_rule){.path = *path, .write = true, .place.file = "--write"}))
            return false;
    FOR_EACH (path, options->denials)
        if (!add_rule(loader, &loader->config->sandbox.fs.deny,
                      (struct fs_rule){.path = *path, .place.file = "--deny"}))
            return false;
    return true;
}

static void add_real_path(struct strings *paths, const char *path)
{
    AUTO_FREE char *real = path_real(path);

    if (real)
        strings_add(paths, real);
}

void loader_list_writable(const struct loader *loader, struct strings *writable)
{
    const char *work = loader->bundle->real_cwd, *home = loader->bundle->real_home;

    /* `run` refuses to work in a folder that holds the home, so that is no project. */
    if (work && !path_is_within(home ? home : "/", work))
        strings_add(writable, work);

    /* The project's policy also serves runs in other folders, which can write what it names. */
    if (loader->options->project)
        strings_add(writable, loader->options->project->folder);
    FOR_EACH (rule, loader->config->sandbox.fs.allow)
        if (rule->write)
            add_real_path(writable, rule->path);
}
