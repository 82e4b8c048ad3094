#include "project/git_keys.h"

#include <fnmatch.h>

#include "base/mem.h"
#include "redact/secret_names.h"
#include "redact/secret_patterns.h"
#include "redact/variables.h"

static const char carried[] =
    "advice.* branch.*.description branch.*.gh-merge-base branch.*.merge branch.*.rebase "
    "branch.*.remote branch.*.vscode-merge-base color.* core.sparsecheckout "
    "core.sparsecheckoutcone index.sparse lfs.repositoryformatversion pull.ff pull.rebase "
    "push.autosetupremote remote.*.gh-resolved rerere.* submodule.*.active";

static const char inert[] =
    "author.* branch.* checkout.* commit.gpgsign committer.* core.abbrev core.autocrlf core.bare "
    "core.compression core.eol core.filemode core.ignorecase core.logallrefupdates core.longpaths "
    "core.precomposeunicode core.quotepath core.repositoryformatversion core.safecrlf "
    "core.symlinks core.untrackedcache core.whitespace diff.algorithm diff.renames extensions.* "
    "feature.* fetch.prune fetch.prunetags gc.auto gc.autodetach index.* init.defaultbranch "
    "lfs.*.access log.* maintenance.auto merge.conflictstyle merge.ff pack.* push.default "
    "rebase.auto* receive.deny* remote.*.fetch remote.*.mirror remote.*.partialclonefilter "
    "remote.*.promisor remote.*.push remote.*.pushurl remote.*.tagopt remote.*.url "
    "remote.pushdefault status.* submodule.*.branch submodule.*.url submodule.active tag.gpgsign "
    "user.email user.name";

static const char secret[] = "*.extraheader *.cookiefile";

bool git_key_is_in(const char *patterns, const char *key)
{
    for (struct slice rest = slice_of(patterns), word; rest.len;) {
        slice_split(&rest, ' ', &word);

        AUTO_FREE char *pattern = slice_dup(word);

        if (fnmatch(pattern, key, 0) == 0)
            return true;
    }
    return false;
}

bool git_value_is_true(const char *value)
{
    return *value && !name_is_in("false no off 0", slice_of(value));
}

/* `name::address` runs a remote helper, and a leading dash could be taken for an option. */
enum git_keys git_key_kind(const char *key, struct slice value)
{
    if (slice_contains(value, S("::")) || slice_starts(value, S("-")))
        return GIT_KEYS_ALL;
    if (git_key_is_in(carried, key))
        return GIT_KEYS_CARRIED;
    return git_key_is_in(inert, key) ? GIT_KEYS_INERT : GIT_KEYS_ALL;
}

/* Append `text` without the user and password of its HTTP URLs, since a token can be either. */
static void add_without_users(struct buf *out, struct slice text)
{
    while (text.len) {
        if (!slice_starts_nocase(text, S("http://")) && !slice_starts_nocase(text, S("https://"))) {
            buf_add(out, slice_take(&text, 1));
            continue;
        }
        buf_add(out, slice_take(&text, slice_find(text, ':') + strlen("://")));

        struct slice authority = {text.ptr, slice_find(text, '/')};

        for (struct slice user; slice_split(&authority, '@', &user);)
            slice_take(&text, user.len + 1);
    }
}

bool git_value_without_secret(struct buf *out, const char *key, struct slice value)
{
    const char *last_dot = strrchr(key, '.');
    struct slice name = slice_of(last_dot ? last_dot + 1 : key);
    AUTO_BUF struct buf plain_key = {0}, plain = {0};

    add_without_users(&plain_key, slice_of(key));
    add_without_users(&plain, value);
    if (git_key_is_in(secret, key) || buf_len(&plain_key) != strlen(key) ||
        secret_pattern_in(slice_of(key)) || secret_pattern_in(buf_slice(&plain)) ||
        slice_contains(value, S("password=")) ||
        (!slice_equal(name, S("signingkey")) &&
         (variable_looks_secret(name, S("x")) || slice_ends(name, S("pass")))))
        return false;
    buf_add(out, buf_slice(&plain));
    return true;
}
