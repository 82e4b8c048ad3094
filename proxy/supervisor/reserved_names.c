#include "supervisor/reserved_names.h"

#include "base/path.h"

/* Kubernetes puts a pod's own token here unasked. */
#define SERVICE_ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io"

/* A tenant's folder may be a link, but only to one of the same name. So that name is a part of the
 * real path of all that the tenant can read. */
void reserve_name_of(struct version *version, const struct unit_source *source, const char *path)
{
    if (!path || !source->named || !source->named->secrets_dir)
        return;

    AUTO_FREE char *real = path[0] == '/' ? path_destination(path) : path_real(path);

    for (struct slice rest = slice_of(real), name; rest.len;) {
        slice_split(&rest, '/', &name);

        AUTO_FREE char *entry = mem_format("%s/%.*s", source->named->secrets_dir, SLICE_ARG(name));
        AUTO_FREE char *folder = path_destination(entry);

        if (name.len && path_is_within(real, folder))
            VEC_PUSH(version->reserved_names, slice_dup(name));
    }
}

void reserve_names(struct version *version, const struct unit_source *source,
                   const struct policy *policy)
{
    CLEANUP(strings_free) struct strings files = {0};

    if (!source->named)
        return;
    policy_list_secret_files(policy, &files);
    FOR_EACH (file, files)
        reserve_name_of(version, source, *file);
    reserve_name_of(version, source, source->identity_folder);
    reserve_name_of(version, source, source->key ? source->key : source->certificate);
    reserve_name_of(version, source, source->store_password_file);
    reserve_name_of(version, source, source->named->folder);
    reserve_name_of(version, source, SERVICE_ACCOUNT_FOLDER);
}
