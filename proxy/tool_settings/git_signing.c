#include "tool_settings/git_signing.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/print.h"
#include "project/git.h"
#include "project/git_keys.h"
#include "ssh/git_sign.h"
#include "ssh/public_key.h"
#include "tool_settings/git_config.h"
#include "tool_settings/git_secrets.h"
#include "tool_settings/ssh_tools.h"

#define OR_UNSIGNED "; or go without a signature, by --no-gpg-sign"

static const char choosing_keys[] =
    "user.signingkey gpg.format gpg.ssh.program gpg.ssh.defaultkeycommand";

/* ssh-keygen verifies, and signs with a key that the workload has made for itself. The command in
 * the middle is for any other key. When signing a tag fails, an older git prints the reason, makes
 * the tag unsigned and reports success. So git is left unable to open another file, which stops it
 * only after it has printed the reason. */
#define SCRIPT                                                                                    \
    "#!/bin/sh\n"                                                                                 \
    "[ \"$2\" = sign ] || exec ssh-keygen \"$@\"\n"                                               \
    "SSH_AUTH_SOCK= ssh-keygen \"$@\" 2>/dev/null && exit\n"                                      \
    "sign() {\n%s\n}\n"                                                                           \
    "reason=$(sign \"$@\" 2>&1) && exit\n"                                                        \
    "printf '%%s\\n' \"$reason\" >&2\n"                                                           \
    "for text; do :; done\n"                                                                      \
    "[ \"$(head -c 6 \"$text\"):$(cat /proc/$PPID/comm)\" = object:git ] || exit 1\n"             \
    "echo 'keymoat: git is stopped from making the tag unsigned; if it says that too many files " \
    "are open, that is why' >&2\n"                                                                \
    "prlimit --pid $PPID --nofile=3 || kill $PPID\n"                                              \
    "exit 1\n"

struct search {
    const struct git_global *global;
    const struct view_builder *builder;
    struct tool_config tools;
    struct signer *signer;
};

static bool is_true(const struct git_global *global, const char *key)
{
    const struct git_entry *entry = git_global_find(global, key);

    return entry && (!entry->value || git_value_is_true(entry->value));
}

static bool signs_unasked(const struct git_global *global)
{
    return is_true(global, "commit.gpgsign") || is_true(global, "tag.gpgsign");
}

static bool is_configured(const struct git_signing_request *request)
{
    const char *repository = request->project->repository;
    AUTO_BUF struct buf config = {0};

    FOR_EACH (entry, *request->global)
        if (git_key_is_in(choosing_keys, entry->key))
            return true;
    return signs_unasked(request->global) ||
           (repository && git_read(repository, "config", GIT_FILE_MAX, &config) &&
            strcasestr(buf_string(&config), "gpgsign"));
}

static bool is_literal(const char *key)
{
    return slice_starts(slice_of(key), S("key::")) || slice_starts(slice_of(key), S("ssh-"));
}

/* gpg.format may be in the repository's settings, or the system's. */
static bool uses_ssh(const struct git_global *global)
{
    const char *format = git_global_value(global, "gpg.format");
    const char *key = git_global_value(global, "user.signingkey");

    return format ? strcmp(format, "ssh") == 0 : key && (is_literal(key) || strchr(key, '/'));
}

static bool check_choice(const struct git_global *global, struct error *error)
{
    FOR_EACH (entry, *global)
        if (git_key_is_in(choosing_keys, entry->key) && (!entry->is_sound || entry->is_by_remote))
            return error_set(error,
                             "%s is set where the command could choose it; move it to "
                             "~/.gitconfig, or to a file of includeIf \"gitdir:…\" there",
                             entry->key);
    return true;
}

static bool check_path(const struct search *search, const char *path, struct error *error)
{
    if (path[0] == '/' && access(path, F_OK) != 0)
        return error_set(error, "%s does not exist; correct your git settings", path);
    return tool_config_may_trust(&search->tools, path) ||
           error_set(error, "the command could change %s; keep it outside the project", path);
}

static bool find_programs(const struct search *search, struct error *error)
{
    const char *own = git_global_value(search->global, "gpg.ssh.program");
    AUTO_FREE char *name = git_global_path(search->builder, own ? own : "ssh-keygen");
    struct signer *signer = search->signer;

    ssh_tools_equip(&search->tools, signer);
    signer->is_routine = signs_unasked(search->global) && !strcmp(path_name(name), "ssh-keygen");
    if (strchr(name, '/'))
        return check_path(search, signer->program = STEAL(name), error);
    return (signer->program = ssh_tools_find(&search->tools, name)) ||
           error_set(error, "%s is not installed, or only where the command can write", name);
}

static bool read_literal(struct signer *signer, struct slice text, struct error *error)
{
    slice_skip(&text, S("key::"));
    return ssh_key_parse(&signer->key, text) ||
           error_set(error, "your git settings give no SSH public key; correct user.signingKey");
}

static bool run_key_command(const struct search *search, const char *command, struct error *error)
{
    const char *const arguments[] = {"sh", "-c", command, NULL};
    CLEANUP(strings_free) struct strings variables = {0};
    AUTO_BUF struct buf output = {0};

    for (struct slice rest = slice_of(command), word;
         tool_config_take_word(&rest, GIT_WORD_SEPARATORS, &word);) {
        AUTO_FREE char *text = slice_dup(word), *path = git_global_path(search->builder, text);

        if (path[0] == '/' && access(path, F_OK) == 0 && !check_path(search, path, error))
            return false;
    }
    signer_list_variables(search->signer, &variables);
    if (!spawn_capture(&(struct spawn){"/bin/sh", (char *const *)arguments, variables.items,
                                       SOURCE_MAX, GIT_ANSWER_S * 1000, .cancel_fd = -1},
                       &output, error))
        return error_set(error, "gpg.ssh.defaultKeyCommand gave no key: %s", error->text);
    return read_literal(search->signer, buf_slice(&output), error);
}

/* As ssh-keygen finds it. For free(). */
static char *private_file_of(const char *key_file)
{
    struct slice name = slice_of(key_file);

    if (slice_ends(name, S("-cert.pub")))
        name.len -= strlen("-cert.pub");
    else if (slice_ends(name, S(".pub")))
        name.len -= strlen(".pub");
    return slice_dup(name);
}

static bool find_key(const struct search *search, struct error *error)
{
    const char *key = git_global_value(search->global, "user.signingkey");
    const char *command = git_global_value(search->global, "gpg.ssh.defaultkeycommand");
    struct signer *signer = search->signer;

    if (!key && command)
        return run_key_command(search, command, error);
    if (!key)
        return error_set(error,
                         "your global git settings name no key, and a repository's cannot "
                         "choose one; run 'git config --global user.signingKey KEY' outside");
    if (is_literal(key))
        return read_literal(signer, slice_of(key), error);
    signer->key_file = git_global_path(search->builder, key);
    signer->private_file = private_file_of(signer->key_file);
    if (access(signer->private_file, F_OK) != 0)
        free(STEAL(signer->private_file));
    return check_path(search, signer->key_file, error) &&
           (!signer->private_file || check_path(search, signer->private_file, error)) &&
           (ssh_tools_read_key(&signer->key, signer->key_file, "") ||
            ssh_tools_read_key(&signer->key, signer->key_file, ".pub") ||
            error_set(error, "%s holds no SSH key; correct user.signingKey", signer->key_file));
}

static bool find_signer(struct signer *signer, const struct view_builder *builder,
                        const struct git_signing_request *request, struct error *error)
{
    CLEANUP(strings_free) struct strings writable = {0};
    const struct search search = {request->global, builder, {.writable = &writable}, signer};

    if (!uses_ssh(request->global))
        return error_set(error, "keymoat signs only with an SSH key that your global git settings "
                                "name; set gpg.format=ssh and user.signingKey there, or sign "
                                "outside the sandbox afterwards");
    if (!request->is_for_agent)
        return error_set(error, "keymoat signs only for an agent; add its preset, such as -p "
                                "claude-code, or sign outside the sandbox afterwards");
    ssh_tools_list_writable(builder, &writable);
    return check_choice(request->global, error) && find_programs(&search, error) &&
           find_key(&search, error);
}

/* Then the user means git inside to sign as it does outside. */
static bool is_key_granted(const struct view_builder *builder,
                           const struct git_signing_request *request)
{
    const char *key = git_global_value(request->global, "user.signingkey");
    const char *gnupg = getenv("GNUPGHOME");
    const char *place = uses_ssh(request->global) ? key : gnupg ? gnupg : "~/.gnupg";
    AUTO_FREE char *named = git_global_path(builder, place ? place : "");
    AUTO_FREE char *private = private_file_of(named);

    return ssh_tools_is_granted(request->granted, private) ||
           ssh_tools_is_granted(request->granted, getenv("SSH_AUTH_SOCK"));
}

static void use_script(struct git_signing *signing, struct buf *config, const char *key,
                       const char *command)
{
    buf_format(&signing->script, SCRIPT, command);
    git_config_add(config, "gpg.format", "ssh");
    git_config_add(config, "gpg.ssh.program", GIT_SIGNING_SCRIPT);
    git_config_add(config, "user.signingKey", key);
}

/* git shows what an SSH program prints, but before 2.42 not what gpg does. So a signature of any
 * format is refused by way of SSH's. Verifying goes by each signature's own format. */
static void refuse(struct git_signing *signing, struct buf *config,
                   const struct git_signing_request *request, const char *cause)
{
    AUTO_FREE char *line = mem_format("keymoat: cannot sign: %s" OR_UNSIGNED, cause);
    AUTO_BUF struct buf command = {0};

    git_config_add_failure(&command, line);
    use_script(signing, config, "key::none", buf_string(&command));
    if (request->is_for_agent && signs_unasked(request->global))
        print_line(PRINT_NOTICE, "git will fail to sign: %s", cause);
}

bool git_signing_read(struct git_signing *signing, struct buf *config, struct view_builder *builder,
                      const struct git_signing_request *request, struct error *error)
{
    struct signer *signer = &signing->signer;
    AUTO_BUF struct buf key = {0};
    struct error cause;

    if (!is_configured(request))
        return true;
    if (!find_signer(signer, builder, request, &cause)) {
        signer_free(signer);
        if (!is_key_granted(builder, request))
            refuse(signing, config, request, cause.text);
        return true;
    }
    buf_add(&key, S("key::"));
    ssh_key_format(&key, buf_slice(&signer->key));
    use_script(signing, config, buf_string(&key), GIT_SIGN_PROGRAM " \"$@\"");
    return !signer->private_file || ssh_tools_is_granted(request->granted, signer->private_file) ||
           view_builder_hide(builder, signer->private_file, error);
}

void git_signing_free(struct git_signing *signing)
{
    signer_free(&signing->signer);
    buf_free(&signing->script);
}
