#include "tool_settings/ssh_setup.h"

#include <unistd.h>

#include "base/print.h"
#include "ssh/public_key.h"
#include "tool_settings/git_user.h"
#include "tool_settings/ssh_settings.h"

/* Inside, a stem for the public halves of the identities. */
#define KEY_FILE SANDBOX_FOLDER "/ssh-%zu"

struct setup {
    const struct ssh_setup_request *request;
    struct ssh_logins *logins;
    struct ssh_user user;
    struct buf config, known_hosts; /* for ssh inside */
};

static void setup_free(struct setup *setup)
{
    ssh_user_free(&setup->user);
    buf_free(&setup->config);
    buf_free(&setup->known_hosts);
}

static void give_key(const struct setup *setup, const struct buf *key, const char *suffix)
{
    AUTO_FREE char *path = mem_format(KEY_FILE "%s", setup->logins->identities.count - 1, suffix);

    if (buf_len(key))
        ssh_key_format(initial_files_start_in_system(setup->request->home_files, path),
                       buf_slice(key));
}

static bool check_identity(const struct setup *setup, const char *path, struct error *error)
{
    AUTO_FREE char *public = mem_format("%s.pub", path),
                   *certificate = mem_format("%s-cert.pub", path);

    return ssh_user_check_path(&setup->user, path, error) &&
           ssh_user_check_path(&setup->user, public, error) &&
           ssh_user_check_path(&setup->user, certificate, error);
}

/* IdentityFile may name the public half, of a key that an agent has. */
static bool add_identity(struct setup *setup, const char *path, struct error *error)
{
    struct identity *identity = NEW(struct identity);
    struct signer *signer = &identity->signer;
    bool is_private = access(path, R_OK) == 0 && !slice_ends(slice_of(path), S(".pub"));

    VEC_PUSH(setup->logins->identities, identity);
    identity->path = mem_strdup(path);
    if (!check_identity(setup, path, error))
        return false;
    if (!ssh_tools_read_key(&signer->key, path, "") &&
        !ssh_tools_read_key(&signer->key, path, ".pub") &&
        !(is_private && ssh_user_derive_key(&setup->user, path, &signer->key)))
        return true;
    ssh_tools_read_key(&identity->certificate, path, "-cert.pub");
    give_key(setup, &signer->key, ".pub");
    give_key(setup, &identity->certificate, "-cert.pub");
    if (!is_private)
        return true;
    signer->private_file = mem_strdup(path);
    signer->is_for_logins = true;
    ssh_tools_equip(&setup->user.tools, signer);
    return ssh_tools_is_granted(setup->request->granted, path) ||
           view_builder_hide(setup->request->builder, path, error);
}

static bool use_identity(struct setup *setup, struct ssh_login *login, const char *path,
                         struct error *error)
{
    const struct ssh_logins *logins = setup->logins;
    size_t at = 0;

    while (at < logins->identities.count && strcmp(logins->identities.items[at]->path, path) != 0)
        at++;
    if (at == logins->identities.count && !add_identity(setup, path, error))
        return false;
    if (buf_len(&logins->identities.items[at]->signer.key)) {
        VEC_PUSH(login->identities, logins->identities.items[at]);
        buf_format(&setup->config, "  IdentityFile " KEY_FILE "\n", at);
    }
    return true;
}

/* It adds to the block of `config` that has been begun. */
static bool add_login(struct setup *setup, const struct ssh_host *host,
                      const struct ssh_settings *settings, struct error *error)
{
    const char *principal = settings->key_alias ? settings->key_alias : host->endpoint.host.text;
    AUTO_FREE char *name = ssh_settings_known_name(settings);

    VEC_PUSH(*setup->logins,
             (struct ssh_login){.host = host,
                                .principal = mem_strdup(principal),
                                .agent = settings->agent ? mem_strdup(settings->agent) : NULL,
                                .identities_only = settings->identities_only});

    struct ssh_login *login = &setup->logins->items[setup->logins->count - 1];

    if (login->agent && !ssh_tools_is_granted(setup->request->granted, login->agent) &&
        !ssh_user_check_path(&setup->user, login->agent, error))
        return false;
    if (!ssh_settings_read_known(settings, &setup->user, &login->known, error))
        return false;
    known_host_format(&setup->known_hosts, &login->known, name);
    if (settings->key_alias)
        buf_format(&setup->config, "  HostKeyAlias \"%s\"\n", settings->key_alias);
    if (settings->identities_only)
        buf_add(&setup->config, S("  IdentitiesOnly yes\n"));
    FOR_EACH (path, settings->identity_files)
        if (!use_identity(setup, login, *path, error))
            return false;
    return true;
}

/* The policy names the real host, so that it means the same to everyone who trusts it. */
static bool add_host(struct setup *setup, const struct ssh_host *host, struct error *error)
{
    CLEANUP(ssh_settings_free) struct ssh_settings settings = {0};
    const char *name = host->endpoint.host.text;

    if (!ssh_settings_read(&settings, &setup->user, name, host, error))
        return false;

    AUTO_FREE char *meant = ssh_host_format(slice_of(host->user), &settings.endpoint);

    if (!endpoint_equal(&settings.endpoint, &host->endpoint))
        return error_set(error,
                         "your ssh settings lead %s elsewhere; list %s in its place, and "
                         "both names will work",
                         name, meant);
    if (settings.has_proxy)
        print_line(PRINT_NOTICE, "%s is reached without your ProxyJump or ProxyCommand", meant);
    buf_format(&setup->config, "Match originalhost %s user %s\n", name, host->user);
    return add_login(setup, host, &settings, error);
}

static bool add_alias(struct setup *setup, const char *name, struct error *error)
{
    CLEANUP(ssh_settings_free) struct ssh_settings settings = {0};

    if (!ssh_settings_read(&settings, &setup->user, name, NULL, error))
        return false;
    FOR_EACH (host, *setup->request->hosts) {
        if (!endpoint_equal(&settings.endpoint, &host->endpoint))
            continue;
        buf_format(&setup->config, "Host %s\n  HostName %s\n  Port %u\n  User \"%s\"\n", name,
                   host->endpoint.host.text, host->endpoint.port, settings.user);
        if (!add_login(setup, host, &settings, error))
            return false;
    }
    return true;
}

/* An agent may be given a key, or be unlocked, during the run. */
static bool check_host(const struct ssh_logins *logins, const struct ssh_host *host,
                       struct error *error)
{
    AUTO_FREE char *name = ssh_host_format(slice_of(host->user), &host->endpoint);
    AUTO_BUF struct buf keys = {0};
    bool is_known = false, has_agent = false;

    FOR_EACH (login, *logins) {
        if (login->host != host)
            continue;
        is_known |= buf_len(&login->known.keys) || buf_len(&login->known.authorities);
        has_agent |= login->agent != NULL;
        ssh_login_list_file_keys(login, &keys);
        if (!buf_len(&keys))
            ssh_login_list_agent_keys(login, S(""), &keys);
    }
    if (!is_known)
        return error_set(error,
                         "the host key of %s is not known; run 'ssh ssh://%s' outside once, "
                         "and check the fingerprint",
                         host->endpoint.host.text, name);
    if (!buf_len(&keys) && !has_agent)
        return error_set(error,
                         "you have no key for %s; start an ssh-agent and run ssh-add, or name "
                         "an IdentityFile in ~/.ssh/config",
                         name);
    if (!buf_len(&keys))
        print_line(PRINT_NOTICE, "your ssh-agent offers no key for %s; run ssh-add outside", name);
    return true;
}

/* ssh takes its home from the passwd file, whatever HOME says. What the user has granted stays. */
static void give_file(const struct setup *setup, const char *name, const struct buf *text)
{
    const struct ssh_setup_request *request = setup->request;
    AUTO_FREE char *home = path_destination(setup->user.home);
    AUTO_FREE char *path = mem_format("%s/%s", setup->user.home, name);

    if (view_builder_shows(request->builder, path))
        return;
    if (request->builder->home && strcmp(home, request->builder->home) == 0)
        buf_add(initial_files_start(request->home_files, name), buf_slice(text));
    else
        buf_add(initial_files_start_elsewhere(request->home_files, &request->builder->view, path),
                buf_slice(text));
}

static bool read_all(struct setup *setup, struct error *error)
{
    const struct ssh_hosts *hosts = setup->request->hosts;

    if (!ssh_user_open(&setup->user, setup->request->builder, hosts, error))
        return false;
    FOR_EACH (host, *hosts)
        if (!add_host(setup, host, error))
            return false;
    FOR_EACH (name, setup->user.names)
        if (!add_alias(setup, *name, error))
            return false;
    FOR_EACH (host, *hosts)
        if (!check_host(setup->logins, host, error))
            return false;
    return true;
}

/* ssh reads known_hosts2 by default too, which leaves known_hosts to the workload. */
bool ssh_setup_read(struct ssh_logins *logins, const struct ssh_setup_request *request,
                    struct error *error)
{
    CLEANUP(setup_free) struct setup setup = {.request = request, .logins = logins};

    if (!request->hosts->count)
        return true;
    if (!read_all(&setup, error))
        return error_set(error, "ssh.hosts: %s", error->text);
    buf_add(&setup.config, S("Match all\nInclude config" HOME_FILE_OWN_SUFFIX "\n"));
    give_file(&setup, ".ssh/config", &setup.config);
    give_file(&setup, ".ssh/known_hosts2", &setup.known_hosts);
    FOR_EACH (host, *request->hosts)
        if (strcmp(host->user, "git") == 0 && host->endpoint.port == SSH_PORT)
            git_user_keep_ssh_remotes(request->home_files, host->endpoint.host.text);
    return true;
}
