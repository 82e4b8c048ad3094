#include "kubernetes/sidecar.h"

#define ADMIN  "/var/lib/keymoat/admin.sock"
#define LISTEN "127.0.0.1:" TEXT_OF(SIDECAR_PROXY_PORT)

/* Kubernetes starts no other container until the startup probe passes, and stops this one when
 * they have all ended, so that a Job completes. */
static const char common[] = "name: keymoat\n"
                             "image: keymoat\n"
                             "imagePullPolicy: IfNotPresent\n"
                             "restartPolicy: Always\n"
                             "startupProbe:\n"
                             "  exec: {command: [keymoat, probe, " ADMIN ", /readyz]}\n"
                             "  periodSeconds: 1\n"
                             "  timeoutSeconds: 6\n"
                             "  failureThreshold: 60\n"
                             "livenessProbe:\n"
                             "  exec: {command: [keymoat, probe, " ADMIN ", /healthz]}\n"
                             "  timeoutSeconds: 6\n"
                             "securityContext:\n"
                             "  allowPrivilegeEscalation: false\n"
                             "  readOnlyRootFilesystem: true\n"
                             "  capabilities: {drop: [ALL]}\n"
                             "resources:\n"
                             "  requests: {cpu: 50m, memory: 32Mi}\n"
                             "  limits: {memory: 256Mi}\n";

/* Kubernetes gives capabilities to root alone. Presets read their secrets from variables. */
static const char server[] =
    "args:\n"
    "- serve\n"
    "- --pod\n"
    "- --fixed-placeholders\n"
    "- --export=" SIDECAR_EXPORT "\n"
    "- --admin=" ADMIN "\n"
    "- --audit=-\n"
    "envFrom:\n"
    "- secretRef: {name: " SIDECAR_SECRET "}\n"
    "securityContext:\n"
    "  runAsUser: 0\n"
    "  runAsNonRoot: false\n"
    "  capabilities: {add: [NET_ADMIN, NET_RAW, NET_BIND_SERVICE]}\n"
    "volumeMounts:\n"
    "- {name: keymoat-secrets, mountPath: /etc/keymoat/secrets, readOnly: true}\n";

/* The chart puts the ConfigMap in each agents' namespace. Its `hosts` stands in for DNS, which the
 * fence does not let out. */
static const char connector[] =
    "args:\n"
    "- connect\n"
    "- --remote=$(GATEWAY)\n"
    "- --remote-ca=/etc/keymoat/gateway/ca.pem\n"
    "- --token-file=/etc/keymoat/token/token\n"
    "- --listen=" LISTEN "\n"
    "- --any-user\n"
    "- --export=" SIDECAR_EXPORT "\n"
    "- --admin=" ADMIN "\n"
    "env:\n"
    "- name: GATEWAY\n"
    "  valueFrom: {configMapKeyRef: {name: keymoat-gateway, key: url}}\n"
    "securityContext:\n"
    "  runAsUser: 65532\n"
    "  runAsNonRoot: true\n"
    "volumeMounts:\n"
    "- {name: keymoat-gateway, mountPath: /etc/keymoat/gateway, readOnly: true}\n"
    "- {name: keymoat-gateway, mountPath: /etc/hosts, subPath: hosts, readOnly: true}\n"
    "- {name: keymoat-token, mountPath: /etc/keymoat/token, readOnly: true}\n";

/* A pod gets those that its sidecar mounts. */
static const struct volume {
    const char *name, *source;
} volumes[] = {
    {"keymoat-policy", "configMap: {name: keymoat-policy}"},
    {"keymoat-secrets", "secret: {secretName: " SIDECAR_SECRET ", defaultMode: 256}"},
    {"keymoat-gateway", "configMap: {name: keymoat-gateway}"},
    {"keymoat-token",
     "projected: {sources: [{serviceAccountToken: {audience: " SIDECAR_AUDIENCE ", path: token, "
     "expirationSeconds: 43200}}]}"},
    {"keymoat-state", "emptyDir: {medium: Memory}"},
    {SIDECAR_EXPORT_VOLUME, "emptyDir: {}"},
};

void sidecar_free(struct sidecar *sidecar)
{
    strings_free(&sidecar->arguments);
}

bool sidecar_is(const struct tree *container)
{
    return strcmp(tree_text(container, "name"), "keymoat") == 0;
}

bool sidecar_owns_volume(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(volumes); i++)
        if (strcmp(name, volumes[i].name) == 0)
            return true;
    return false;
}

char *sidecar_escape(const char *text)
{
    AUTO_BUF struct buf out = {0};

    for (; *text; text++) {
        if (*text == '$')
            buf_add_byte(&out, '$');
        buf_add_byte(&out, *text);
    }
    return slice_dup(buf_slice(&out));
}

static struct tree *make_container(const struct sidecar *sidecar)
{
    struct tree *container = tree_of(common);

    tree_add_defaults(container, sidecar->serves ? server : connector);
    tree_set(container, "image", tree_new_string(slice_of(sidecar->image)));
    FOR_EACH (argument, sidecar->arguments) {
        AUTO_FREE char *escaped = sidecar_escape(*argument);

        tree_append(tree_get(container, "args"), tree_new_string(slice_of(escaped)));
    }

    struct tree *mounts = tree_get(container, "volumeMounts");

    if (sidecar->has_policy_files)
        tree_append(mounts, tree_of("{name: keymoat-policy, mountPath: " SIDECAR_POLICIES
                                    ", readOnly: true}"));
    tree_append(mounts, tree_of("{name: keymoat-state, mountPath: /var/lib/keymoat}"));
    tree_append(mounts,
                tree_of("{name: " SIDECAR_EXPORT_VOLUME ", mountPath: " SIDECAR_EXPORT "}"));
    return container;
}

static void add_volumes(struct tree *list, const struct tree *mounts)
{
    for (size_t i = 0; i < COUNT_OF(volumes); i++) {
        AUTO_FREE char *yaml = mem_format("{name: %s, %s}", volumes[i].name, volumes[i].source);

        if (tree_find_named(mounts, volumes[i].name))
            tree_put_named(list, tree_of(yaml));
    }
}

static struct slice command_of(const struct tree *container)
{
    FOR_EACH_CHILD (argument, tree_get(container, "args"))
        return (*argument)->text;
    return S("");
}

/* The other layout's variables and settings could not be told from the user's own. */
static bool check_namesakes(const struct tree *spec, const struct tree *ours, struct error *error)
{
    const struct tree *first = NULL;

    for (size_t i = 0; i < COUNT_OF(container_lists); i++) {
        FOR_EACH_CHILD (other, tree_get(spec, container_lists[i])) {
            if (i == 0 && !first)
                first = *other;
            if (sidecar_is(*other) &&
                (*other != first || !slice_equal(command_of(*other), command_of(ours))))
                return source_location_error(
                    (*other)->place, error,
                    "this container is named keymoat, but is not the first init container or does "
                    "not run '%.*s'; rename it, or start from the manifest without keymoat",
                    SLICE_ARG(command_of(ours)));
        }
    }
    return true;
}

bool sidecar_add(struct tree *spec, const struct sidecar *sidecar, struct error *error)
{
    AUTO_TREE struct tree *container = make_container(sidecar);

    if (!check_namesakes(spec, container, error))
        return false;
    tree_add_defaults(spec, "{initContainers: [], volumes: []}");
    add_volumes(tree_get(spec, "volumes"), tree_get(container, "volumeMounts"));

    struct tree *list = tree_get(spec, "initContainers");

    if (tree_find_named(list, "keymoat"))
        tree_put_named(list, STEAL(container));
    else
        tree_insert(list, 0, STEAL(container));
    return true;
}
