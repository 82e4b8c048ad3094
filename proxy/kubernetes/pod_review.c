#include "kubernetes/pod_review.h"

#define KEEP_SECRETS "or let the workload have it with --keep-secrets"

struct review {
    const struct tree *spec;
    struct injection *injection;
    struct error *error;
};

struct shape {
    const char *path;
    enum tree_kind kind, item_kind;
};

static bool is_listed(const char *word, const char *const *list)
{
    while (*list && strcmp(word, *list) != 0)
        list++;
    return *list != NULL;
}
#define IS_ONE_OF(word, ...) is_listed(word, (const char *const[]){__VA_ARGS__, NULL})

static bool has_shapes(const struct tree *map, const struct shape *shape, struct error *error)
{
    static const char *const names[] = {"word", "list", "mapping"};

    for (; shape->path; shape++) {
        const struct tree *found = tree_get(map, shape->path);

        if (found && found->kind != shape->kind)
            return source_location_error(found->place, error, "'%s' must be a %s", shape->path,
                                         names[shape->kind]);
        FOR_EACH_CHILD (item, shape->kind == TREE_LIST ? found : NULL)
            if ((*item)->kind != shape->item_kind)
                return source_location_error((*item)->place, error, "each of '%s' must be a %s",
                                             shape->path, names[shape->item_kind]);
    }
    return true;
}

bool pod_review_shape(const struct tree *spec, struct error *error)
{
    static const struct shape of_pod[] = {
        {"containers", TREE_LIST, TREE_MAP},
        {"initContainers", TREE_LIST, TREE_MAP},
        {"volumes", TREE_LIST, TREE_MAP},
        {.path = "securityContext", .kind = TREE_MAP},
        {0},
    };
    static const struct shape of_container[] = {
        {"env", TREE_LIST, TREE_MAP},
        {"envFrom", TREE_LIST, TREE_MAP},
        {"volumeMounts", TREE_LIST, TREE_MAP},
        {.path = "securityContext", .kind = TREE_MAP},
        {.path = "securityContext.capabilities", .kind = TREE_MAP},
        {"securityContext.capabilities.add", TREE_LIST, TREE_SCALAR},
        {"securityContext.capabilities.drop", TREE_LIST, TREE_SCALAR},
        {0},
    };

    if (!has_shapes(spec, of_pod, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(container_lists); i++)
        FOR_EACH_CHILD (container, tree_get(spec, container_lists[i]))
            if (!has_shapes(*container, of_container, error))
                return false;
    return true;
}

/* A pod with its own server is in a privileged namespace anyway. */
static void note_restricted(const struct review *review, const struct tree *about, const char *what)
{
    if (about && !review->injection->sidecar.serves)
        injection_note(review->injection, about, "Pod Security 'restricted' will refuse %s", what);
}

static bool review_secret(const struct review *review, const struct tree *name, const char *use,
                          const char *fix)
{
    if (!name)
        return true;
    if (slice_equal(name->text, S(SIDECAR_SECRET)))
        return source_location_error(name->place, review->error,
                                     "the Secret " SIDECAR_SECRET " is for keymoat alone; remove "
                                     "this %s",
                                     use);
    return review->injection->keeps_secrets ||
           source_location_error(
               name->place, review->error,
               "this %s would give the workload the Secret '%.*s'; %s, " KEEP_SECRETS, use,
               EXCERPT_ARG(name->text), fix);
}

static bool review_projection(const struct review *review, const struct tree *source)
{
    const struct tree *token = tree_get(source, "serviceAccountToken");

    if (strcmp(tree_text(token, "audience"), SIDECAR_AUDIENCE) == 0)
        return source_location_error(token->place, review->error,
                                     "a token for the audience " SIDECAR_AUDIENCE " is for "
                                     "keymoat alone; remove it");
    if (token && !review->injection->keeps_secrets)
        return source_location_error(token->place, review->error,
                                     "this would give the workload a service account's token; "
                                     "remove it, " KEEP_SECRETS);
    return review_secret(review, tree_get(source, "secret.name"), "volume", "remove it");
}

static bool review_volume_source(const struct review *review, const struct tree *source)
{
    const char *type = source->key->text.ptr;

    if (tree_is_null(source) || IS_ONE_OF(type, "name", "emptyDir", "configMap", "downwardAPI",
                                          "image", "ephemeral", "persistentVolumeClaim"))
        return true;
    if (strcmp(type, "secret") == 0)
        return review_secret(review, tree_get(source, "secretName"), "volume", "remove it");
    if (strcmp(type, "projected") == 0) {
        FOR_EACH_CHILD (each, tree_get(source, "sources"))
            if (!review_projection(review, *each))
                return false;
        return !review->injection->sidecar.serves || review->injection->keeps_secrets ||
               source_location_error(source->key->place, review->error,
                                     "the admission policy refuses a projected volume; use "
                                     "configMap and downwardAPI volumes");
    }
    if (strcmp(type, "csi") == 0)
        return review->injection->keeps_secrets ||
               source_location_error(source->key->place, review->error,
                                     "a csi volume may hold secrets; use a "
                                     "persistentVolumeClaim, " KEEP_SECRETS);
    return source_location_error(
        source->key->place, review->error,
        "a volume of type %.64s reaches outside the pod, past keymoat; use "
        "an emptyDir or a persistentVolumeClaim",
        type);
}

static bool review_mount(const struct review *review, const struct tree *mount)
{
    const char *name = tree_text(mount, "name");
    struct slice path = slice_of(tree_text(mount, "mountPath"));

    if (strcmp(name, SIDECAR_EXPORT_VOLUME) == 0)
        return true;
    if (sidecar_owns_volume(name))
        return source_location_error(mount->place, review->error,
                                     "the volume %s is for keymoat alone; rename yours", name);
    if (slice_skip(&path, S(SIDECAR_EXPORT)) && (!path.len || *path.ptr == '/'))
        return source_location_error(mount->place, review->error,
                                     "keymoat's files go in " SIDECAR_EXPORT "; mount this "
                                     "elsewhere");
    return true;
}

static bool review_privileges(const struct review *review, const struct tree *context)
{
    const struct tree *privileged = tree_get(context, "privileged");

    if (tree_is_on(privileged))
        return source_location_error(privileged->place, review->error,
                                     "a privileged container can go round keymoat; remove "
                                     "'privileged'");
    if (!IS_ONE_OF(tree_text(context, "procMount"), "", "Default"))
        return source_location_error(tree_get(context, "procMount")->place, review->error,
                                     "an unmasked /proc reaches the node; remove 'procMount'");
    FOR_EACH_CHILD (added, tree_get(context, "capabilities.add")) {
        const char *name = (*added)->text.ptr;

        if (strcmp(name, "NET_BIND_SERVICE") == 0)
            continue;
        if (!IS_ONE_OF(name, "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL",
                       "SETGID", "SETUID", "SYS_CHROOT"))
            return source_location_error((*added)->place, review->error,
                                         "the capability %.64s may lead round keymoat; remove it",
                                         name);
        note_restricted(review, *added, "this capability");
    }
    return true;
}

const struct tree *pod_setting(const struct tree *spec, const struct tree *container,
                               const char *path)
{
    const struct tree *own = tree_get(container, path);

    return own ? own : tree_get(spec, path);
}

static void note_settings(const struct review *review, const struct tree *container)
{
    const struct tree *user = pod_setting(review->spec, container, "securityContext.runAsUser");
    const struct tree *non_root =
        pod_setting(review->spec, container, "securityContext.runAsNonRoot");
    const struct tree *seccomp =
        pod_setting(review->spec, container, "securityContext.seccompProfile");
    const struct tree *escalation = tree_get(container, "securityContext.allowPrivilegeEscalation");

    if (!tree_is_on(non_root))
        note_restricted(review, non_root ? non_root : user, "a container that may run as root");
    if (strcmp(tree_text(seccomp, "type"), "Unconfined") == 0)
        note_restricted(review, seccomp, "this seccompProfile");
    if (tree_is_on(escalation))
        note_restricted(review, escalation, "allowPrivilegeEscalation");
    FOR_EACH_CHILD (port, tree_get(container, "ports"))
        note_restricted(review, tree_get(*port, "hostPort"), "a hostPort");
}

static bool review_container(const struct review *review, const struct tree *container)
{
    static const char fix[] = "give -p a policy that has it as a credential";

    FOR_EACH_CHILD (mount, tree_get(container, "volumeMounts"))
        if (!review_mount(review, *mount))
            return false;
    FOR_EACH_CHILD (source, tree_get(container, "envFrom"))
        if (!review_secret(review, tree_get(*source, "secretRef.name"), "envFrom", "remove it"))
            return false;
    FOR_EACH_CHILD (variable, tree_get(container, "env")) {
        const struct tree *file = tree_get(*variable, "valueFrom.fileKeyRef");

        if (sidecar_owns_volume(tree_text(file, "volumeName")))
            return source_location_error(file->place, review->error,
                                         "this volume is for keymoat alone; remove the variable");
        if (!review_secret(review, tree_get(*variable, "valueFrom.secretKeyRef.name"), "variable",
                           fix))
            return false;
    }
    note_settings(review, container);
    return review_privileges(review, tree_get(container, "securityContext"));
}

static bool review_sharing(const struct review *review, const struct tree *pod)
{
    static const struct {
        const char *key, *effect;
    } settings[] = {
        {"hostNetwork", "puts the pod in the node's network, where nothing confines it"},
        {"hostPID", "shows the workload the node's processes, and keymoat's"},
        {"hostIPC", "lets the workload talk to the node's processes"},
        {"shareProcessNamespace", "shows the workload keymoat's processes and their files"},
    };
    const struct tree *token = tree_get(review->spec, "automountServiceAccountToken");

    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const struct tree *found = tree_get(review->spec, settings[i].key);

        if (tree_is_on(found))
            return source_location_error(found->place, review->error, "%s %s; remove it",
                                         settings[i].key, settings[i].effect);
    }
    FOR_EACH_CHILD (each, tree_get(pod, "metadata.annotations"))
        if (slice_equal(tree_or_empty((*each)->key)->text, S("k8s.v1.cni.cncf.io/networks")))
            return source_location_error((*each)->place, review->error,
                                         "a second network leads round keymoat; remove this "
                                         "annotation");
    return !tree_is_on(token) || review->injection->keeps_secrets ||
           source_location_error(token->place, review->error,
                                 "automountServiceAccountToken would give the workload a token for "
                                 "the cluster's API; remove it, " KEEP_SECRETS);
}

bool pod_review(const struct tree *pod, struct injection *injection, struct error *error)
{
    const struct review review = {tree_get(pod, "spec"), injection, error};

    if (!review_sharing(&review, pod))
        return false;
    FOR_EACH_CHILD (volume, tree_get(review.spec, "volumes"))
        FOR_EACH_CHILD (source, sidecar_owns_volume(tree_text(*volume, "name")) ? NULL : *volume)
            if (!review_volume_source(&review, *source))
                return false;
    for (size_t i = 0; i < COUNT_OF(container_lists); i++)
        FOR_EACH_CHILD (container, tree_get(review.spec, container_lists[i]))
            if (!sidecar_is(*container) && !review_container(&review, *container))
                return false;
    return true;
}
