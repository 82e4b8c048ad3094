#include "cli/common_options.h"

#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/print.h"

/* The XDG Base Directory Specification has relative paths ignored. */
static bool is_absolute(const char *path)
{
    return path && path[0] == '/';
}

char *state_folder(const struct arguments *arguments, struct error *error)
{
    const char *state_home = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");

    if (arguments->state)
        return mem_strdup(arguments->state);
    if (is_absolute(state_home))
        return mem_format("%s/keymoat", state_home);
    if (!is_absolute(home)) {
        const struct passwd *user = getpwuid(getuid());

        home = user ? user->pw_dir : NULL;
    }
    if (is_absolute(home))
        return mem_format("%s/.local/state/keymoat", home);
    error_set(error, "there is no home folder to keep keys and logs in: set HOME, or pass --state");
    return NULL;
}

const struct option_spec session_option_specs[] = {
    {"set", 0, OPTION_REPEATED, ARGUMENT(session), "KEY=VALUE",
     "a value for the policy's {session:KEY}"},
    {0},
};

bool read_session(const struct arguments *arguments, struct session_values *session,
                  struct error *error)
{
    FOR_EACH (pair, arguments->session) {
        struct slice key, value = slice_of(*pair);

        if (!slice_split(&value, '=', &key))
            return error_set(error, "--set takes KEY=VALUE, such as repo=acme/web");
        if (!session_values_add(session, key, value, error))
            return error_set(error, "--set: %s", error->text);
    }
    return true;
}

bool read_session_for(const struct arguments *arguments, const struct policy *policy, bool complete,
                      struct session_values *session, struct error *error)
{
    if (!read_session(arguments, session, error))
        return false;

    const char *objection = session_rules_check_given(&policy->session, session);

    if (objection)
        return error_set(error, "--set: %s", objection);
    objection = complete ? session_rules_check(&policy->session, session) : NULL;
    return !objection || error_set(error, "%s", objection);
}

void print_repositories(const struct policy *policy)
{
    CLEANUP(strings_free) struct strings printed = {0};

    FOR_EACH (service, policy->services) {
        FOR_EACH (rule, (*service)->content) {
            if (rule->kind != CONTENT_FORGE || strings_contain(&printed, rule->forge.advice))
                continue;
            print_line(PRINT_NOTICE, "%s", rule->forge.advice);
            strings_add(&printed, rule->forge.advice);
        }
    }
}

void print_ssh_notice(const struct config *config)
{
    bool has_rules = false;

    FOR_EACH (service, config->policy->services)
        FOR_EACH (rule, (*service)->content)
            has_rules |= rule->kind == CONTENT_GIT || rule->kind == CONTENT_FORGE;
    FOR_EACH (host, config->sandbox.ssh_hosts) {
        AUTO_FREE char *name = ssh_host_format(slice_of(host->user), &host->endpoint);

        if (has_rules)
            print_line(PRINT_NOTICE,
                       "'git' and 'forge' rules cannot see a push over SSH: as %s, the command can "
                       "push whatever your key can",
                       name);
    }
}

bool read_time(const char *option, const char *text, unsigned usual_ms, unsigned *milliseconds,
               struct error *error)
{
    uint64_t stated = usual_ms;

    if (text && !resource_parse(RESOURCE_TIMEOUT, slice_of(text), &stated, error))
        return error_set(error, "%s: %s", option, error->text);
    *milliseconds = stated < UINT32_MAX ? (unsigned)stated : UINT32_MAX;
    return true;
}

bool ask_timeout(const struct arguments *arguments, unsigned *milliseconds, struct error *error)
{
    return read_time("--ask-timeout", arguments->ask_timeout, ASK_MS, milliseconds, error);
}

static bool is_label_key(struct slice key)
{
    for (size_t i = 0; i < key.len; i++)
        if (!ascii_is_alnum(key.ptr[i]) && !strchr("_-./", key.ptr[i]))
            return false;
    return key.len > 0;
}

bool read_labels(const struct arguments *arguments, struct buf *labels, struct error *error)
{
    FOR_EACH (label, arguments->labels) {
        struct slice value = slice_of(*label), key;

        if (!slice_split(&value, '=', &key) || !is_label_key(key) || strchr(*label, '\n'))
            return error_set(error, "--label takes KEY=VALUE on one line, such as region=eu-1; a "
                                    "key has letters, digits and any of _-./");
        for (char **earlier = arguments->labels.items; earlier < label; earlier++)
            if (strncasecmp(*earlier, *label, key.len + 1) == 0)
                return error_set(error, "--label %.*s is given twice", SLICE_ARG(key));
        buf_format(labels, "%s\n", *label);
    }
    return (buf_len(labels) <= LABELS_MAX && arguments->labels.count <= LABELS_COUNT_MAX) ||
           error_set(error, "the labels go in every record, so keep to %d, of %d bytes in all",
                     LABELS_COUNT_MAX, (int)LABELS_MAX);
}

bool read_limits(const struct arguments *arguments, struct resource_limits *limits,
                 struct error *error)
{
    for (enum resource_kind kind = 0; kind < RESOURCE_COUNT; kind++)
        if (arguments->limits[kind] &&
            !resource_parse(kind, slice_of(arguments->limits[kind]), &limits->of[kind], error))
            return error_set(error, "--%s: %s", resource_name(kind), error->text);
    return true;
}

bool run_options_agree(const struct arguments *arguments, struct error *error)
{
    if (arguments->audit && strcmp(arguments->audit, "-") == 0)
        return error_set(error, "standard output belongs to the command; give --audit a file");
    if (arguments->best_effort && arguments->fail_closed)
        return error_set(error, "--best-effort and --fail-closed contradict each other; give one");
    if (arguments->live && arguments->sealed)
        return error_set(error, "--live and --sealed contradict each other; give one");
    if (arguments->policy.ask && (arguments->sealed || arguments->policy.learn))
        return error_set(error, "--ask and --%s contradict each other; give one",
                         arguments->sealed ? "sealed" : "learn");
    return true;
}

bool run_is_live(const struct arguments *arguments)
{
    return arguments->live ||
           (!arguments->sealed &&
            (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO)));
}

bool fill_closed_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
            return false;
    return true;
}
