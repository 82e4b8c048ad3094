#include "ssh/logins.h"

#include "base/bounds.h"
#include "base/escape.h"
#include "base/print.h"
#include "ssh/agent_message.h"
#include "ssh/agent_transport.h"
#include "ssh/wire.h"

static void add_once(struct buf *keys, struct slice key)
{
    if (key.len && !ssh_list_contains(buf_slice(keys), key))
        ssh_add_string(keys, key);
}

static bool is_of(const struct identity *identity, struct slice key)
{
    return key.len && (slice_equal(key, buf_slice(&identity->signer.key)) ||
                       slice_equal(key, buf_slice(&identity->certificate)));
}

static bool may_use(const struct ssh_login *login, struct slice key)
{
    FOR_EACH (identity, login->identities)
        if (is_of(*identity, key))
            return true;
    return !login->identities_only;
}

void ssh_login_list_agent_keys(const struct ssh_login *login, struct slice bind, struct buf *keys)
{
    const struct slice request = {&(char){AGENT_REQUEST_IDENTITIES}, 1};
    AUTO_BUF struct buf reply = {0};
    uint32_t count;

    if (!login->agent || !agent_call_bound(login->agent, bind, request, AGENT_IDLE_MS, -1, &reply))
        return;

    struct slice rest = buf_slice(&reply), key, comment;

    if (slice_big_endian(slice_take(&rest, 1)) != AGENT_IDENTITIES_ANSWER ||
        !ssh_take_number(&rest, &count))
        return;
    while (count-- && ssh_take_string(&rest, &key) && ssh_take_string(&rest, &comment))
        if (may_use(login, key))
            add_once(keys, key);
}

void ssh_login_list_file_keys(const struct ssh_login *login, struct buf *keys)
{
    FOR_EACH (identity, login->identities) {
        if (!(*identity)->signer.private_file)
            continue;
        add_once(keys, buf_slice(&(*identity)->signer.key));
        add_once(keys, buf_slice(&(*identity)->certificate));
    }
}

struct identity *ssh_login_find_identity(const struct ssh_login *login, struct slice key)
{
    FOR_EACH (identity, login->identities)
        if ((*identity)->signer.private_file && is_of(*identity, key))
            return *identity;
    return NULL;
}

/* The first key for `host`, if all of them are locked; or NULL. */
static struct signer *find_locked(const struct ssh_logins *logins, const struct ssh_host *host)
{
    AUTO_BUF struct buf keys = {0};
    struct signer *first = NULL;

    FOR_EACH (login, *logins) {
        if (login->host != host)
            continue;
        ssh_login_list_agent_keys(login, S(""), &keys);
        FOR_EACH (identity, login->identities) {
            struct signer *signer = &(*identity)->signer;

            if (signer->private_file && !signer_is_locked(signer))
                return NULL;
            if (signer->private_file && !first)
                first = signer;
        }
    }
    return buf_len(&keys) ? NULL : first;
}

void ssh_logins_unlock(struct ssh_logins *logins, const struct signer *git)
{
    CLEANUP(strings_free) struct strings tried = {0};

    FOR_EACH (identity, logins->identities)
        if (git->key_socket && is_of(*identity, buf_slice(&git->key)))
            (*identity)->signer.key_socket = mem_strdup(git->key_socket);
    FOR_EACH (login, *logins) {
        struct signer *signer = find_locked(logins, login->host);

        if (!signer || strings_contain(&tried, signer->private_file))
            continue;
        strings_add(&tried, signer->private_file);
        if (!signer_unlock(signer))
            print_line(PRINT_NOTICE,
                       "ssh's key needs its passphrase; run 'ssh-add %s' outside the sandbox, or "
                       "start keymoat at a terminal",
                       shell_word_of(signer->private_file).text);
    }
}

void ssh_logins_free(struct ssh_logins *logins)
{
    FOR_EACH (login, *logins) {
        free(login->principal);
        known_host_free(&login->known);
        free(login->agent);
        free(login->identities.items);
    }
    FOR_EACH (identity, logins->identities) {
        free((*identity)->path);
        signer_free(&(*identity)->signer);
        buf_free(&(*identity)->certificate);
        free(*identity);
    }
    free(logins->items);
    free(logins->identities.items);
    *logins = (struct ssh_logins){0};
}
