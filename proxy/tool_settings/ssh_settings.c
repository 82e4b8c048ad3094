#include "tool_settings/ssh_settings.h"

#include <pwd.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/file.h"
#include "ssh/public_key.h"
#include "tool_settings/ssh_config.h"

bool ssh_user_check_path(const struct ssh_user *user, const char *path, struct error *error)
{
    AUTO_FREE char *present = path[0] == '/' ? mem_strdup(path) : NULL;
    AUTO_FREE char *end = present ? path_destination(path) : NULL;
    bool is_safe = present != NULL;

    while (is_safe && access(present, F_OK) != 0 && strcmp(present, "/") != 0) {
        AUTO_FREE char *absent = present;

        present = path_parent(absent);
    }
    FOR_EACH (folder, user->writable)
        is_safe = is_safe && !path_is_within(end, *folder);
    return (is_safe && tool_config_may_trust(&user->tools, present)) ||
           error_set(error,
                     "the command could change %s, by which your ssh goes; keep it outside the "
                     "project and what --write grants",
                     path);
}

struct config_walk {
    struct ssh_user *user;
    const struct ssh_hosts *hosts;
    const char *base;     /* of relative names */
    struct strings files; /* in the order in which they were met */
};

/* What ssh would unquote or expand, it might find elsewhere than this does. */
static bool include(struct config_walk *walk, struct slice word, struct error *error)
{
    AUTO_FREE char *written = slice_dup(word);
    const char *folder = ssh_config_take_folder(&word, walk->user->home, walk->base);
    AUTO_FREE char *pattern = slice_dup(word);
    AUTO_FREE char *whole = mem_format("%s/%s", strcmp(folder, "/") ? folder : "", pattern);
    CLEANUP(strings_free) struct strings found = dir_match(folder, pattern);

    if (strpbrk(pattern, "%$'\"\\") || pattern[0] == '~')
        return error_set(error,
                         "keymoat cannot follow 'Include %s' in your ssh settings; spell the "
                         "path out",
                         written);
    if (!ssh_user_check_path(walk->user, whole, error))
        return false;
    FOR_EACH (path, found) {
        if (!ssh_user_check_path(walk->user, *path, error))
            return false;
        if (!strings_contain(&walk->files, *path))
            strings_add(&walk->files, *path);
    }
    return true;
}

static void add_name(struct ssh_user *user, struct slice name)
{
    AUTO_FREE char *text = slice_dup(name);

    if (!strings_contain(&user->names, text))
        strings_add(&user->names, text);
}

/* This only chooses what to ask ssh about, since to ask about every name would take long. */
static void note_aliases(const struct config_walk *walk, struct slice names, struct slice host_name)
{
    FOR_EACH (host, *walk->hosts)
        if (slice_equal_nocase(host_name, hostname_slice(&host->endpoint.host)))
            for (struct slice name; ssh_config_take_argument(&names, &name);)
                if (ssh_name_is_plain(name))
                    add_name(walk->user, name);
}

/* `ssh -G` runs the command of a `Match exec`. */
static bool check_match(const struct ssh_user *user, struct slice arguments, struct error *error)
{
    for (struct slice word; tool_config_take_word(&arguments, " \t\"'=;&|()<>", &word);) {
        bool is_in_home = slice_skip(&word, S("~/")) || slice_skip(&word, S("%d/")) ||
                          slice_skip(&word, S("$HOME/"));
        AUTO_FREE char *path = mem_format("%s%s%.*s", is_in_home ? user->home : "",
                                          is_in_home ? "/" : "", SLICE_ARG(word));

        if (path[0] == '/' && access(path, F_OK) == 0 && !ssh_user_check_path(user, path, error))
            return false;
    }
    return true;
}

/* ssh drops quotes from a keyword too. */
static bool is_keyword(struct slice written, struct slice keyword)
{
    AUTO_BUF struct buf bare = {0};

    for (struct slice part; tool_config_take_word(&written, "\"", &part);)
        buf_add(&bare, part);
    return slice_equal_nocase(buf_slice(&bare), keyword);
}

static bool read_config(struct config_walk *walk, const char *path, struct error *error)
{
    AUTO_BUF struct buf text = {0};
    struct slice names = {0}, keyword, arguments, word;

    if (access(path, R_OK) == 0 && !file_read(path, SETTINGS_BYTES_MAX, &text, error))
        return false;
    for (struct slice rest = buf_slice(&text); ssh_config_take_line(&rest, &keyword, &arguments);) {
        bool is_include = is_keyword(keyword, S("Include"));

        if (is_keyword(keyword, S("Match")) && !check_match(walk->user, arguments, error))
            return false;
        if (is_keyword(keyword, S("Host")))
            names = arguments;
        if (is_keyword(keyword, S("HostName")) && ssh_config_take_argument(&arguments, &word))
            note_aliases(walk, names, word);
        while (is_include && ssh_config_take_argument(&arguments, &word))
            if (!include(walk, word, error))
                return false;
    }
    return true;
}

static bool walk_config(struct config_walk walk, const char *name, struct error *error)
{
    bool is_sound = include(&walk, slice_of(name), error);

    for (size_t i = 0; is_sound && i < walk.files.count; i++)
        is_sound = read_config(&walk, walk.files.items[i], error);
    strings_free(&walk.files);
    return is_sound;
}

bool ssh_user_open(struct ssh_user *user, const struct view_builder *builder,
                   const struct ssh_hosts *hosts, struct error *error)
{
    const struct passwd *account = getpwuid(getuid());
    CLEANUP(signer_free) struct signer equipped = {0};

    if (!account || account->pw_dir[0] != '/')
        return error_set(error, "ssh needs your user to have a home in the passwd file");
    user->name = mem_strdup(account->pw_name);
    user->home = mem_strdup(account->pw_dir);
    ssh_tools_list_writable(builder, &user->writable);
    user->tools.writable = &user->writable;
    user->ssh = ssh_tools_find(&user->tools, "ssh");
    user->ssh_keygen = ssh_tools_find(&user->tools, "ssh-keygen");
    if (!user->ssh || !user->ssh_keygen)
        return error_set(error, "OpenSSH's ssh and ssh-keygen are not installed, or only where the "
                                "command can write");
    ssh_tools_equip(&user->tools, &equipped);
    signer_list_variables(&equipped, &user->variables);
    FOR_EACH (host, *hosts)
        add_name(user, hostname_slice(&host->endpoint.host));

    AUTO_FREE char *own = mem_format("%s/.ssh", user->home);

    return walk_config((struct config_walk){user, hosts, own, {0}}, "config", error) &&
           walk_config((struct config_walk){user, hosts, SSH_SYSTEM_FOLDER, {0}}, "ssh_config",
                       error);
}

void ssh_user_free(struct ssh_user *user)
{
    strings_free(&user->writable);
    free(user->name);
    free(user->home);
    free(user->ssh);
    free(user->ssh_keygen);
    strings_free(&user->variables);
    strings_free(&user->names);
}

/* Returns the exit status, or -1. */
static int run(const struct ssh_user *user, const char *const *arguments, struct buf *output,
               struct error *error)
{
    return spawn_run(&(struct spawn){arguments[0], (char *const *)arguments, user->variables.items,
                                     SETTINGS_ANSWER_MAX, SETTINGS_ANSWER_MS, .cancel_fd = -1},
                     output, error);
}

bool ssh_user_derive_key(const struct ssh_user *user, const char *path, struct buf *key)
{
    const char *const arguments[] = {user->ssh_keygen, "-y", "-P", "", "-f", path, NULL};
    AUTO_BUF struct buf line = {0};
    struct error ignored;

    return run(user, arguments, &line, &ignored) == 0 && ssh_key_parse(key, buf_slice(&line));
}

/* The first value of `key` in what is left of the output of `ssh -G`. */
static bool take_value(struct slice *rest, const char *key, struct slice *value)
{
    for (struct slice name; tool_config_take_word(rest, "\n", value);)
        if (slice_split(value, ' ', &name) && slice_equal(name, slice_of(key)))
            return true;
    *value = S("");
    return false;
}

static struct slice value_of(struct slice output, const char *key)
{
    struct slice value;

    take_value(&output, key, &value);
    return slice_equal(value, S("none")) ? S("") : value;
}

/* `ssh -G` leaves `~` and tokens in some paths. One that is unknown here stays, and so leads to no
 * file. */
static char *expand(const struct ssh_settings *settings, const struct ssh_user *user,
                    struct slice path)
{
    AUTO_FREE char *port = mem_format("%u", settings->endpoint.port);
    static const char letters[] = "%dhnpru";
    const char *const values[] = {
        "%",       user->home, settings->endpoint.host.text, settings->name, port, settings->user,
        user->name};
    AUTO_BUF struct buf out = {0}, filled = {0};

    if (slice_skip(&path, S("~/")))
        buf_format(&out, "%s/", user->home);
    tool_config_expand(&filled, path, "${");
    for (const char *at = buf_string(&filled); *at; at++) {
        const char *token = at[0] == '%' && at[1] ? strchr(letters, at[1]) : NULL;

        buf_add(&out, token ? slice_of(values[token - letters]) : (struct slice){at, 1});
        at += token != NULL;
    }
    return slice_dup(buf_slice(&out));
}

/* They are printed without quotes, so a blank parts two only where a path starts. */
static void add_known_files(struct ssh_settings *settings, const struct ssh_user *user,
                            struct slice paths)
{
    while (paths.len) {
        size_t len = 0;

        while (len < paths.len && !(paths.ptr[len] == ' ' && len + 1 < paths.len &&
                                    (paths.ptr[len + 1] == '/' || paths.ptr[len + 1] == '~')))
            len++;
        VEC_PUSH(settings->known_hosts_files, expand(settings, user, slice_take(&paths, len)));
        slice_take(&paths, 1);
    }
}

static char *find_agent(const struct ssh_settings *settings, const struct ssh_user *user,
                        struct slice output)
{
    struct slice value;

    if (!take_value(&output, "identityagent", &value) || slice_equal(value, S("SSH_AUTH_SOCK")))
        value = S("$SSH_AUTH_SOCK");
    if (slice_equal(value, S("none")))
        return NULL;
    if (slice_starts(value, S("${")) || !slice_skip(&value, S("$")))
        return expand(settings, user, value);

    AUTO_FREE char *variable = slice_dup(value);
    const char *path = getenv(variable);

    return path && *path ? mem_strdup(path) : NULL;
}

static bool parse(struct ssh_settings *settings, const struct ssh_user *user, struct slice output)
{
    struct slice alias = value_of(output, "hostkeyalias");
    uint64_t port;

    if (!hostname_parse(value_of(output, "hostname"), &settings->endpoint.host) ||
        !slice_to_number(value_of(output, "port"), UINT16_MAX, &port))
        return false;
    settings->endpoint.scheme = SCHEME_TCP;
    settings->endpoint.port = (uint16_t)port;
    settings->user = slice_dup(value_of(output, "user"));
    settings->key_alias = alias.len ? slice_dup(alias) : NULL;
    settings->agent = find_agent(settings, user, output);
    settings->identities_only = slice_equal(value_of(output, "identitiesonly"), S("yes"));
    settings->has_proxy = value_of(output, "proxyjump").len || value_of(output, "proxycommand").len;
    settings->has_revocation_list = value_of(output, "revokedhostkeys").len;
    add_known_files(settings, user, value_of(output, "userknownhostsfile"));
    add_known_files(settings, user, value_of(output, "globalknownhostsfile"));
    for (struct slice path; take_value(&output, "identityfile", &path);)
        if (!slice_equal(path, S("none")))
            VEC_PUSH(settings->identity_files, expand(settings, user, path));
    return true;
}

bool ssh_settings_read(struct ssh_settings *settings, const struct ssh_user *user, const char *name,
                       const struct ssh_host *host, struct error *error)
{
    AUTO_FREE char *login = host ? mem_format("-l%s", host->user) : NULL;
    AUTO_FREE char *port = host && host->has_port ? mem_format("-p%u", host->endpoint.port) : NULL;
    const char *const arguments[] = {user->ssh, "-G", name, login, port, NULL};
    AUTO_BUF struct buf output = {0};
    int status = run(user, arguments, &output, error);

    settings->name = mem_strdup(name);
    return status >= 0 &&
           ((status == 0 && parse(settings, user, buf_slice(&output))) ||
            error_set(error, "your ssh settings give no host; see what 'ssh -G %s' says", name));
}

char *ssh_settings_known_name(const struct ssh_settings *settings)
{
    const struct endpoint *endpoint = &settings->endpoint;

    if (settings->key_alias || endpoint->port == SSH_PORT)
        return mem_strdup(settings->key_alias ? settings->key_alias : endpoint->host.text);
    return mem_format("[%s]:%u", endpoint->host.text, endpoint->port);
}

/* To pass over a file that cannot be trusted or searched would be to miss what it revokes. */
static bool look_up(const struct ssh_settings *settings, const struct ssh_user *user,
                    const char *name, struct known_host *known, struct error *error)
{
    FOR_EACH (path, settings->known_hosts_files) {
        const char *const arguments[] = {user->ssh_keygen, "-F", name, "-f", *path, NULL};
        AUTO_BUF struct buf lines = {0};

        if (!ssh_user_check_path(user, *path, error))
            return false;

        int status = access(*path, R_OK) == 0 ? run(user, arguments, &lines, error) : 0;

        if (status != 0 && status != 1)
            return error_set(error, "'ssh-keygen -F %s' fails on %s; mend that file", name, *path);
        known_host_add_lines(known, buf_slice(&lines));
    }
    return true;
}

/* Where a port has no entry of its own, ssh tries the bare name. */
bool ssh_settings_read_known(const struct ssh_settings *settings, const struct ssh_user *user,
                             struct known_host *known, struct error *error)
{
    AUTO_FREE char *name = ssh_settings_known_name(settings);

    if (settings->has_revocation_list)
        return error_set(error,
                         "keymoat does not read RevokedHostKeys; set that to none for %s, and "
                         "mark the keys @revoked in known_hosts",
                         settings->name);
    return look_up(settings, user, name, known, error) &&
           (name[0] != '[' || buf_len(&known->keys) || buf_len(&known->authorities) ||
            look_up(settings, user, settings->endpoint.host.text, known, error));
}

void ssh_settings_free(struct ssh_settings *settings)
{
    free(settings->name);
    free(settings->user);
    free(settings->key_alias);
    free(settings->agent);
    strings_free(&settings->identity_files);
    strings_free(&settings->known_hosts_files);
}
