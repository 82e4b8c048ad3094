/* A credential with `user` and `database`, for a postgres:// host. */
#include "base/ascii.h"
#include "config/schema.h"
#include "policy/session_reference.h"

bool keys_read_postgres_name(struct loader *loader, const struct node *node, void *target)
{
    struct slice name = slice_of(node->text);
    bool fits = name.len && (name.len <= POSTGRES_NAME_MAX || session_is_referred_to(name));

    for (size_t i = 0; i < name.len; i++)
        fits &= !ascii_is_control(name.ptr[i]);
    return fits ? schema_read_string(loader, node, target)
                : schema_fail(loader, node, "expected a name of 1 to %d bytes, on one line",
                              POSTGRES_NAME_MAX);
}

bool keys_finish_postgres(struct loader *loader, const struct node *node,
                          struct credential *credential)
{
    if (!credential->user || !credential->database || !credential->env)
        return schema_fail(loader, node,
                           "a credential for PostgreSQL needs 'env', 'user' and 'database'");
    if ((credential->type != CREDENTIAL_TOKEN && credential->type != CREDENTIAL_POSTGRES) ||
        credential->headers.count || credential->query || credential->cookie ||
        credential->inject_header || credential->plaintext)
        return schema_fail(loader, node,
                           "with 'user' and 'database' it is a password for PostgreSQL, and takes "
                           "no other 'type', nor 'headers', 'query', 'cookie', 'inject' or "
                           "'plaintext'");
    credential->type = CREDENTIAL_POSTGRES;
    return true;
}
