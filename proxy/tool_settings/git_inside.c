#include "tool_settings/git_inside.h"

#include <sys/stat.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "project/git.h"
#include "project/git_keys.h"
#include "registry/tool_config.h"
#include "sandbox/sandbox.h"
#include "tool_settings/git_config.h"
#include "tool_settings/git_hooks.h"
#include "tool_settings/git_secrets.h"
#include "tool_settings/settings_source.h"

/* Each list is of patterns for keys as git lists them. */

/* These keep the user's work safe. They come along even from a file that the policy hides. */
static const char safety_keys[] =
    "user.name user.email user.useconfigonly author.name author.email committer.name "
    "committer.email commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign "
    "core.autocrlf core.eol core.safecrlf core.checkroundtripencoding core.whitespace "
    "core.precomposeunicode core.protecthfs core.protectntfs core.symlinks apply.whitespace "
    "i18n.commitencoding merge.renormalize filter.*.required merge.*.name merge.*.recursive "
    "transfer.fsckobjects fetch.fsckobjects receive.fsckobjects transfer.credentialsinurl "
    "protocol.allow protocol.*.allow safe.barerepository clean.requireforce "
    "push.default push.recursesubmodules push.useforceifincludes pull.ff pull.rebase merge.ff "
    "merge.verifysignatures rebase.missingcommitscheck receive.deny* "
    "gc.auto gc.pruneexpire gc.worktreepruneexpire gc.reflogexpire* gc.*.reflogexpire*";

static const char driver_keys[] = "filter.*.clean filter.*.smudge filter.*.process merge.*.driver";

static const char dropped_keys[] =
    /* Ways to credentials. */
    "credential.* core.askpass *.extraheader *.cookiefile *.savecookies http.*auth "
    "http.*delegation "
    /* The way out and the trust are keymoat's. */
    "https.* http.*prox* http.*ssl* http.*schannel* http.*pinnedpubkey http.*curloptresolve "
    "remote.*.proxy* core.gitproxy "
    /* Services and places of the host's, without which git gives the same results. */
    "core.fsmonitor maintenance.repo trace2.* "
    /* Those that have been followed already, or that home/git_user gives. */
    "include.path includeif.*.path core.excludesfile core.attributesfile";

static const char command_keys[] =
    "alias.* core.pager pager.* core.editor sequence.editor core.sshcommand "
    "interactive.difffilter diff.external diff.*.command diff.*.textconv *tool.*.cmd *tool.*.path "
    "trailer.*.cmd trailer.*.command browser.*.cmd sendemail.*cmd";

static const char file_keys[] =
    "commit.template gpg.ssh.allowedsignersfile gpg.ssh.revocationfile blame.ignorerevsfile "
    "mailmap.file diff.orderfile format.signaturefile *fsck.skiplist";

static const char folder_keys[] = "core.hookspath init.templatedir";

char *git_inside_file(struct buf *out, const struct view_builder *builder,
                      const struct git_entry *entry, const char *usual)
{
    AUTO_FREE char *path = entry && entry->value ? git_global_path(builder, entry->value)
                                                 : settings_source_in_config(builder, usual);
    enum settings_source standing = settings_source_judge(builder, path);

    if (standing == SOURCE_ABSENT)
        return entry && path[0] != '/' ? STEAL(path) : NULL;
    if (standing == SOURCE_EXPOSED)
        return path_real(path);
    if (standing == SOURCE_DOUBTFUL || (entry && !git_global_may_name(builder, entry, path)))
        settings_source_say_ignored(path);
    else if (standing == SOURCE_SOUND && git_read("", path, GIT_FILE_MAX, out))
        return NULL;
    buf_clear(out);
    return STEAL(path);
}

static bool holds_bound_secret(const struct git_inside *carry, const char *text)
{
    AUTO_FREE char *variable = mem_format("=%s", text ? text : "");

    return keyring_withholds(carry->keyring, variable);
}

static void add_file(const struct git_inside *carry, const struct git_entry *entry)
{
    struct git_copy copy = {0};
    AUTO_FREE char *named = git_global_path(carry->builder, entry->value), *real = path_real(named);
    AUTO_FREE char *in_place = git_inside_file(&copy.text, carry->builder, entry, NULL);

    if (in_place || !real || denials_cover(carry->denials, real) ||
        holds_bound_secret(carry, buf_string(&copy.text)) ||
        git_hooks_withhold(named, buf_slice(&copy.text))) {
        git_config_add(carry->config, entry->key, in_place ? in_place : entry->value);
        buf_wipe(&copy.text);
        return;
    }
    copy.path = mem_format(SANDBOX_FOLDER "/git-%zu-%.64s", carry->copies->count, path_name(named));
    git_config_add(carry->config, entry->key, copy.path);
    VEC_PUSH(*carry->copies, copy);
}

/* A word of `command` that is a file outside and none inside, for free(); or NULL. */
static char *find_out_of_view(const struct view_builder *builder, const char *command)
{
    for (struct slice rest = slice_of(command), word;
         tool_config_take_word(&rest, GIT_WORD_SEPARATORS, &word);) {
        bool is_in_home = slice_skip(&word, S("~/")) || slice_skip(&word, S("$HOME/")) ||
                          slice_skip(&word, S("${HOME}/"));
        AUTO_FREE char *path = mem_format("%s%s%.*s", is_in_home ? builder->home : "",
                                          is_in_home ? "/" : "", SLICE_ARG(word));
        AUTO_FREE char *real = path[0] == '/' ? path_real(path) : NULL;
        const struct view_entry *entry = real ? view_at(&builder->view, real) : NULL;
        struct stat info;

        /* What is in a temporary folder, the command may well make for itself. */
        if (real && stat(real, &info) == 0 && S_ISREG(info.st_mode) && !view_is_reserved(real) &&
            !view_is_hosts(entry) && !(entry && entry->kind == VIEW_SCRATCH))
            return STEAL(path);
    }
    return NULL;
}

/* Why the command cannot run inside, for free(); or NULL. */
static char *find_obstacle(const struct git_inside *carry, const struct git_entry *entry)
{
    if (git_command_holds_secret(entry->value, git_key_is_in(driver_keys, entry->key)) ||
        holds_bound_secret(carry, entry->value))
        return mem_format("keymoat: %s in your git settings may hold a secret, so it was left out; "
                          "run git outside",
                          entry->key);

    AUTO_FREE char *path = find_out_of_view(carry->builder, entry->value);

    return path ? mem_format("keymoat: %s in your git settings needs %s; add --read %s", entry->key,
                             path, shell_word_of(path).text)
                : NULL;
}

/* A pager that fails would lose the output, and a tool's path is no command for a shell. */
static void add_command(const struct git_inside *carry, const struct git_entry *entry)
{
    AUTO_FREE char *obstacle = find_obstacle(carry, entry);
    AUTO_BUF struct buf command = {0};

    if (!obstacle) {
        git_config_add(carry->config, entry->key, entry->value);
        return;
    }
    if (git_key_is_in("*tool.*.path", entry->key))
        return;
    if (git_key_is_in("alias.*", entry->key))
        buf_add_byte(&command, '!');
    if (git_key_is_in("core.pager pager.*", entry->key))
        buf_add(&command, S("cat; "));
    git_config_add_failure(&command, obstacle);
    git_config_add(carry->config, entry->key, buf_string(&command));
}

/* Where a filter fails, git goes on with the unfiltered content unless the filter is required. One
 * that works outside may well be out of view inside, so each is required unless the user says not.
 */
static void require_filter(const struct git_inside *carry, const char *key)
{
    int stem = (int)(strrchr(key, '.') - key);
    AUTO_FREE char *required = mem_format("%.*s.required", stem, key);
    AUTO_FREE char *smudge = mem_format("%.*s.smudge", stem, key);

    if (git_global_find(carry->global, required))
        return;
    git_config_add(carry->config, required, "true");
    if (!git_global_find(carry->global, smudge))
        git_config_add(carry->config, smudge, "cat");
}

static bool is_http(struct slice url)
{
    return slice_starts_nocase(url, S("https:")) || slice_starts_nocase(url, S("http:"));
}

/* git rewrites a URL only once. So where a preset turns a host's SSH addresses into HTTPS, a rule
 * of the user's that leads to one must lead to the other. */
static void add_rewrite(const struct git_inside *carry, const struct git_entry *entry)
{
    struct slice base = slice_of(entry->key), host = {0};
    const char *name = slice_ends(base, S(".insteadof")) ? ".insteadof" : ".pushinsteadof";

    slice_skip(&base, S("url."));
    base.len -= strlen(name);
    if (is_http(slice_of(entry->value)) && !is_http(base))
        return;
    if (slice_skip(&base, S("ssh://git@")))
        slice_split(&base, '/', &host);
    else if (slice_skip(&base, S("git@")))
        slice_split(&base, ':', &host);

    AUTO_FREE char *section = mem_format("[url \"https://%.*s/\"]", SLICE_ARG(host));
    AUTO_FREE char *key =
        mem_format("url.https://%.*s/%.*s%s", SLICE_ARG(host), SLICE_ARG(base), name);

    git_config_add(carry->config,
                   slice_contains(carry->preset_config, slice_of(section)) ? key : entry->key,
                   entry->value);
}

static void add_plain(const struct git_inside *carry, const struct git_entry *entry)
{
    AUTO_BUF struct buf value = {0};

    if (holds_bound_secret(carry, entry->key) || holds_bound_secret(carry, entry->value) ||
        !git_setting_without_secret(&value, entry->key, slice_of(entry->value)))
        return;

    const struct git_entry plain = {.key = entry->key,
                                    .value = entry->value ? (char *)buf_string(&value) : NULL};

    if (git_key_is_in("url.?*.insteadof url.?*.pushinsteadof", entry->key))
        add_rewrite(carry, &plain);
    else
        git_config_add(carry->config, plain.key, plain.value);
}

static void add_entry(const struct git_inside *carry, const struct git_entry *entry)
{
    const char *key = entry->key;
    bool has_value = entry->value && *entry->value;

    if (git_key_is_in(safety_keys, key)) {
        git_config_add(carry->config, key, entry->value);
    } else if (entry->value && git_key_is_in(driver_keys, key)) {
        add_command(carry, entry);
        if (has_value && git_key_is_in("filter.*.clean filter.*.process", key))
            require_filter(carry, key);
    } else if (entry->is_hidden || git_key_is_in(dropped_keys, key)) {
        return;
    } else if (has_value && git_key_is_in(command_keys, key)) {
        add_command(carry, entry);
    } else if (has_value && git_key_is_in(file_keys, key)) {
        add_file(carry, entry);
    } else if (has_value && git_key_is_in(folder_keys, key)) {
        git_config_add(carry->config, key, entry->value);
        if (entry == git_global_find(carry->global, key))
            git_hooks_show(carry->builder, carry->denials, entry);
    } else {
        add_plain(carry, entry);
    }
}

void git_inside_settings(const struct git_inside *carry)
{
    FOR_EACH (entry, *carry->global)
        add_entry(carry, entry);
    if (carry->global->is_broken)
        buf_add(carry->config, S("keymoat: git cannot read your configuration outside\n"));
}

void git_copies_free(struct git_copies *copies)
{
    FOR_EACH (copy, *copies) {
        free(copy->path);
        buf_free(&copy->text);
    }
    free(copies->items);
}
